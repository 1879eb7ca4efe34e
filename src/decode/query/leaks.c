/* The method `leaks`: what was unreachable at exit, less what the suppressions excuse. */
#include "decode/heap/analysis.h"
#include "decode/heap/reach.h"
#include "decode/profile/allocs.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "decode/query/heapshots.h"
#include "decode/query/session.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { NOT_TRIED, MATCHES, DOES_NOT_MATCH };

/* LeakSanitizer's patterns match anywhere, and know only *, ^ and $. A string to free. */
static char *glob_of(const char *pattern)
{
    char *glob = malloc(2 * strlen(pattern) + 3);
    char *out = glob;
    if (!glob)
        return NULL;
    if (*pattern == '^')
        pattern++;
    else
        *out++ = '*';
    for (; *pattern && strcmp(pattern, "$") != 0; pattern++) {
        if (strchr("?[\\", *pattern))
            *out++ = '\\';
        *out++ = *pattern;
    }
    if (!*pattern)
        *out++ = '*';
    *out = '\0';
    return glob;
}

static bool any_matches(const struct array *globs, const char *text)
{
    ARRAY_EACH (globs, char *const, glob) {
        if (*text && fnmatch(*glob, text, 0) == 0)
            return true;
    }
    return false;
}

static bool location_matches(const struct query *query, const struct array *globs, uint64_t id)
{
    const struct stacks *stacks = query->profile->stacks;
    const struct location_row *location =
        TABLE_ROW(&stacks->locations, struct location_row, id - 1);
    const struct module_row *module =
        location ? TABLE_ROW(&stacks->modules, struct module_row, location->module - 1) : NULL;
    bool matches = module && any_matches(globs, texts_get(query->profile, module->path));
    const struct frame_name *frames;
    for (size_t i = names_location(query->names, id, &frames); !matches && i-- > 0;)
        matches = any_matches(globs, frames[i].function) || any_matches(globs, frames[i].file);
    return matches;
}

/* `known` remembers the verdict on each location. */
static bool stack_matches(const struct query *query, const struct array *globs, uint8_t *known,
                          uint64_t stack)
{
    for (struct stack_row row; stack; stack = row.caller) {
        row = names_row(query->profile, stack);
        uint64_t id = row.location <= query->profile->stacks->locations.count ? row.location : 0;
        if (known[id] == NOT_TRIED)
            known[id] = location_matches(query, globs, id) ? MATCHES : DOES_NOT_MATCH;
        if (known[id] == MATCHES)
            return true;
    }
    return false;
}

/* A flag for each group, to free; NULL when out of memory. */
static bool *find_excused(const struct query *query, const struct array *groups)
{
    struct array globs = {0};
    uint8_t *known = calloc(query->profile->stacks->locations.count + 1, sizeof *known);
    bool fits = known;
    const cJSON *pattern;
    cJSON_ArrayForEach (pattern, json_get(query->params, "suppressions")) {
        char **glob = cJSON_IsString(pattern) ? ARRAY_PUSH(&globs, char *) : NULL;
        fits &= !cJSON_IsString(pattern) || (glob && (*glob = glob_of(pattern->valuestring)));
    }
    bool *excused = fits ? calloc(groups->count + 1, sizeof *excused) : NULL;
    for (size_t i = 0; excused && i < groups->count; i++) {
        const struct heapshot_group *group = ARRAY_AT(groups, struct heapshot_group, i);
        excused[i] =
            group->unreachable_count &&
            stack_matches(query, &globs, known, heapshots_site(query->profile, group)->stack);
    }
    ARRAY_EACH (&globs, char *, glob)
        free(*glob);
    array_deinit(&globs);
    free(known);
    return excused;
}

/* As in LeakSanitizer, what a suppressed block leads to is no leak either. */
static int suppress(const struct query *query, const struct heapshot_row *shot,
                    const struct array *groups, struct error *error)
{
    bool *excused = find_excused(query, groups);
    int rc = excused ? 0 : error_memory(error);
    if (excused && memchr(excused, true, groups->count)) {
        struct graph graph;
        rc = heapshots_unpack(query->profile, shot, error, &graph);
        uint8_t *verdicts = rc < 0 ? NULL : reach_verdicts(&graph, excused);
        if (verdicts)
            analysis_count_lost(query->profile, &graph, verdicts, groups->items, groups->count);
        else if (rc == 0)
            rc = error_memory(error);
        column_destroy(verdicts);
        graph_deinit(&graph);
    }
    free(excused);
    return rc;
}

static void collect(const struct profile *profile, uint64_t unused, struct groups *groups)
{
    (void)unused;
    const struct array *members = groups->context;
    ARRAY_EACH (members, const struct heapshot_group, member) {
        const struct site_key *site = heapshots_site(profile, member);
        groups_add(groups,
                   &(struct sample){site->stack, site->thread,
                                    .value = {member->unreachable_bytes, member->unreachable_count,
                                              member->direct_bytes, member->direct_count}});
    }
}

static const struct metric_source unsuppressed_source = {
    "unsuppressed",
    CLASS_ALLOC,
    {{"bytes", UNIT_BYTES, "bytes"},
     {"count", UNIT_COUNT, "blocks"},
     {"direct_bytes", UNIT_BYTES, "bytes lost directly"},
     {"direct_count", UNIT_COUNT, "blocks lost directly"}},
    collect};

static int answer(struct query *query, struct error *error, cJSON *out)
{
    const struct heapshots *heapshots = profile_part(query->profile, &heapshots_part);
    const struct heapshot_row *shot = NULL;
    ARRAY_EACH (&heapshots->shots, const struct heapshot_row, each)
        shot = each->flags & HEAPSHOT_AT_EXIT ? each : shot;
    bool scanned = shot && shot->state == HEAPSHOT_ANALYSED;
    session_describe(query->profile, json_add_object(out, "session"));
    json_add_flag(out, "replaced", query->profile->process->row.state == STATE_REPLACED);
    json_add_flag(out, "complete", scanned && !(shot->flags & HEAPSHOT_PARTIAL));
    json_add_text(out, "warning",
                  shot && shot->warning ? texts_get(query->profile, shot->warning) : NULL);
    if (!scanned)
        return 0;

    size_t count;
    const struct heapshot_group *members = heapshots_groups(query->profile, shot, &count);
    struct array groups = {0};
    int rc = array_append(&groups, sizeof *members, members, count)
                 ? suppress(query, shot, &groups, error)
                 : error_memory(error);
    if (rc == 0) {
        struct sample total = groups_answer(
            (struct groups){query, &unsuppressed_source, BY_STACK, .context = &groups}, out,
            "leaks");
        groups_add_values(out, &unsuppressed_source, &total);
    }
    array_deinit(&groups);
    return rc;
}

static const struct query_method leaks_method = {"leaks", answer};
REGISTER(query_methods, leaks_method);
