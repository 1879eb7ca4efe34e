#include "daemon/inspect/scan/suppressions.h"

#include "common/glibc/libraries.h"
#include "common/strings.h"
#include "daemon/inspect/scan/lookups.h"
#include "daemon/sessions/analyses.h"
#include "daemon/sessions/runs.h"
#include "decode/heap/reach.h"
#include "decode/heap/unpack.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/texts.h"
#include "decode/suppress/matcher.h"

#include <stdlib.h>

enum { MAX_NAME = 1024 };

/* With the lock. */
static void inject(struct session *session, size_t group, unsigned flags, const char *name,
                   const char *source)
{
    char text[2 * MAX_NAME + 2];
    int size = snprintf(text, sizeof text, "%.*s%c%.*s", MAX_NAME, name, '\0', MAX_NAME, source);
    session_inject(session, (struct event){.kind = EVENT_SUPPRESSION,
                                           .field = {group, flags},
                                           .text = text,
                                           .text_size = (size_t)size});
}

static const struct heapshot_group *scanned_groups(const struct profile *profile, size_t *count)
{
    const struct heapshot_row *shot = heapshots_latest(profile, HEAPSHOT_SCANNING);
    *count = 0;
    return shot ? heapshots_groups(profile, shot, count) : NULL;
}

/* Of the innermost frame. Empty if it has none. */
static const char *module_path(const struct profile *profile, uint64_t stack)
{
    const struct stacks *stacks = profile->stacks;
    const struct location_row *location =
        TABLE_ROW(&stacks->locations, struct location_row, names_row(profile, stack).location - 1);
    const struct module_row *module =
        location ? TABLE_ROW(&stacks->modules, struct module_row, location->module - 1) : NULL;
    return module ? texts_get(profile, module->path) : "";
}

static bool is_the_loaders(const struct profile *profile, uint64_t stack)
{
    return glibc_library_of(module_path(profile, stack)) == GLIBC_LOADER;
}

/* Its constructor replaces its first MallocExtension without freeing it, in every program. */
static bool is_from_tcmallocs_start(const struct profile *profile, uint64_t stack)
{
    uint64_t caller = stack;
    while (string_starts_with(basename(module_path(profile, caller)), "libtcmalloc"))
        caller = names_row(profile, caller).caller;
    return caller != stack && is_the_loaders(profile, caller);
}

/* With the lock. LeakSanitizer takes the loader's blocks for roots too. */
static void inject_unconditional(struct session *session, const char *turned_off_by)
{
    enum { FLAGS = SUPPRESSES_ALL | SUPPRESSES_FIRST };
    size_t count;
    const struct heapshot_group *groups = scanned_groups(session->profile, &count);
    for (size_t i = 0; i < count; i++) {
        const struct site_key *site = heapshots_site(session->profile, &groups[i]);
        if (turned_off_by)
            inject(session, i, FLAGS, turned_off_by, "the program turned leak checks off");
        else if (site->ignored)
            inject(session, i, FLAGS,
                   site->ignored == IGNORED_BLOCK ? "__lsan_ignore_object" : "__lsan_disable",
                   "called by the program");
        else if (is_the_loaders(session->profile, site->stack))
            inject(session, i, FLAGS, "the dynamic loader's own blocks", "built in");
        else if (is_from_tcmallocs_start(session->profile, site->stack))
            inject(session, i, FLAGS, "the blocks of tcmalloc's constructors", "built in");
    }
}

/* For each group, how its blocks were lost, as the flags of a suppression. To free, or NULL. */
static uint8_t *find_losses(const struct graph_writer *writer, size_t group_count)
{
    struct packed_graph packed = {writer->packed.items,  writer->packed.count,
                                  writer->objects,       writer->references,
                                  .groups = group_count, .skips_addresses = true};
    struct graph graph;
    uint8_t *verdicts = graph_unpack(&packed, &graph) == 0 ? reach_verdicts(&graph) : NULL;
    uint8_t *losses = verdicts ? calloc(group_count + 1, sizeof *losses) : NULL;
    for (uint32_t object = 0; losses && object < graph.count; object++) {
        uint8_t loss = verdicts[object] == VERDICT_DIRECT ? SUPPRESSES_DIRECT : SUPPRESSES_INDIRECT;
        if (verdict_is_lost(verdicts[object]))
            losses[graph_group(&graph, object)] |= loss;
    }
    column_destroy(verdicts);
    graph_deinit(&graph);
    return losses;
}

/* `wanted` has a flag for each location, by id. */
static void spell_module(const struct session *session, struct matcher *matcher, uint64_t module,
                         const bool *wanted)
{
    const struct stacks *stacks = matcher->profile->stacks;
    struct array ids = {0};
    struct array offsets = {0};
    for (uint64_t id = 1; id <= stacks->locations.count; id++) {
        const struct location_row *row = ARRAY_AT(&stacks->locations, struct location_row, id - 1);
        if (wanted[id] && row->module == module)
            matcher->out_of_memory |= !array_append(&ids, sizeof id, &id, 1) ||
                                      !array_append(&offsets, sizeof row->offset, &row->offset, 1);
    }
    if (offsets.count && !matcher->out_of_memory) {
        struct module_file *file = lookups_open(
            session, matcher->profile, ARRAY_AT(&stacks->modules, struct module_row, module - 1));
        struct symbol_answer answer = lookups_ask(
            session, file, (struct symbol_query){SYMBOLS_SPELLINGS, offsets.items, offsets.count});
        for (struct symbol found; symbol_answer_next(&answer, &found) && found.index < ids.count;)
            matcher_spell(matcher, *ARRAY_AT(&ids, uint64_t, found.index), (unsigned)found.start,
                          found.line, found.name);
        array_deinit(&answer.bytes);
    }
    array_deinit(&ids);
    array_deinit(&offsets);
}

static void spell_lost(const struct session *session, struct matcher *matcher,
                       const uint8_t *losses)
{
    const struct profile *profile = matcher->profile;
    size_t count;
    const struct heapshot_group *groups = scanned_groups(profile, &count);
    bool *wanted = calloc(profile->stacks->locations.count + 1, sizeof *wanted);
    struct names *names = wanted ? names_create(profile) : NULL;
    for (size_t i = 0; names && i < count; i++) {
        struct stack_row row = {losses[i] ? heapshots_site(profile, &groups[i])->stack : 0, 0};
        while (row.caller) {
            row = names_row(profile, row.caller);
            wanted[row.location] = true;
        }
    }
    for (uint64_t module = 1; names && module <= profile->stacks->modules.count; module++)
        spell_module(session, matcher, module, wanted);
    if (names)
        matcher_finish(matcher, names);
    matcher->out_of_memory |= !names;
    names_destroy(names);
    free(wanted);
}

/* `profile` is a copy of the session's. False when out of memory. */
static bool match_rules(struct session *session, const struct profile *profile,
                        const struct array *rules, const struct graph_writer *writer)
{
    size_t count;
    const struct heapshot_group *groups = scanned_groups(profile, &count);
    uint8_t *losses = find_losses(writer, count);
    struct matcher matcher = {profile, rules, .out_of_memory = !losses};
    if (losses)
        spell_lost(session, &matcher, losses);
    for (size_t i = 0; losses && !matcher.out_of_memory && i < count; i++) {
        for (unsigned flag = SUPPRESSES_DIRECT; flag <= SUPPRESSES_INDIRECT; flag <<= 1) {
            uint64_t stack = heapshots_site(profile, &groups[i])->stack;
            const struct rule *rule = losses[i] & flag ? matcher_find(&matcher, stack, flag) : NULL;
            if (!rule)
                continue;
            session_lock(session);
            inject(session, i, flag, rule->name, rule->source);
            session_unlock(session);
        }
    }
    matcher_deinit(&matcher);
    free(losses);
    return !matcher.out_of_memory;
}

int suppressions_match(struct session *session, struct callbacks *callbacks,
                       const struct graph_writer *writer, struct error *error)
{
    int rc = 0;
    session_lock(session);
    ARRAY_EACH (&run_options(session->run)->suppression_files, const struct suppression_file, file)
        rc = rc < 0 ? rc : rules_parse(file->text, file->name, error, &callbacks->rules);
    inject_unconditional(session, callbacks->turned_off_by);
    bool has_rules = rc == 0 && callbacks->rules.count;
    if (has_rules)
        analyses_await_names(session);
    struct profile *copy = has_rules ? profile_copy(session->profile) : NULL;
    session_unlock(session);
    if (has_rules && !(copy && match_rules(session, copy, &callbacks->rules, writer)))
        rc = error_memory(error);
    profile_destroy(copy);
    return rc;
}
