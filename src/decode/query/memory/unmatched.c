#include "decode/query/memory/unmatched.h"

#include "decode/names/module_symbols.h"
#include "decode/profile/texts.h"
#include "decode/query/groups.h"

#include <stdlib.h>
#include <string.h>

struct walk {
    const struct query *query;
    bool *seen_stacks, *unnamed_modules; /* by id */
};

static void take_sample(void *context, const struct sample *sample)
{
    struct walk *walk = context;
    const struct profile *profile = walk->query->profile;
    uint64_t stack = sample->stack <= profile->stacks->stacks.count ? sample->stack : 0;
    if (!sample->value[SHOT_METRIC_COUNT] && !sample->value[SHOT_METRIC_BYTES])
        return;
    for (; stack && !walk->seen_stacks[stack]; stack = names_row(profile, stack).caller) {
        walk->seen_stacks[stack] = true;
        const struct frame_name *frames;
        names_location(walk->query->names, names_row(profile, stack).location, &frames);
        walk->unnamed_modules[module_symbols_of_stack(profile, stack)] |= frames->is_unnamed;
    }
}

static const char *name_of(const struct profile *profile, const struct module_row *module)
{
    return basename(texts_get(profile, module->path));
}

/* The first module is the program, which has a counterpart under any name. */
static bool is_unmatched(const struct profile *profile, size_t index, enum symbols_level level,
                         const struct profile *other, const enum symbols_level *other_levels)
{
    const struct module_row *own = ARRAY_AT(&profile->stacks->modules, struct module_row, index);
    const char *build_id = texts_get(profile, own->build_id);
    const struct array *modules = &other->stacks->modules;
    bool has_counterpart = !index && modules->count;
    for (size_t i = 0; i < modules->count; i++) {
        const struct module_row *module = ARRAY_AT(modules, struct module_row, i);
        if (strcmp(name_of(profile, own), name_of(other, module)) != 0)
            continue;
        /* Of one build, only one side may have got the debug file. */
        if (module->key == own->key ||
            (*build_id && strcmp(build_id, texts_get(other, module->build_id)) == 0))
            return other_levels[i + 1] == LEVEL_LINES && level != LEVEL_LINES;
        has_counterpart = true;
    }
    return has_counterpart;
}

static void add_once(cJSON *list, const char *name)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (strcmp(json_string(item), name) == 0)
            return;
    }
    json_add_text(list, NULL, name);
}

void unmatched_list(struct query *query, const struct shot *shot, const struct profile *other,
                    cJSON *list)
{
    const struct profile *profile = query->profile;
    const struct stacks *stacks = profile->stacks;
    struct walk walk = {query, calloc(stacks->stacks.count + 1, sizeof(bool)),
                        calloc(stacks->modules.count + 1, sizeof(bool))};
    enum symbols_level *levels = module_symbols_levels(profile);
    enum symbols_level *other_levels = module_symbols_levels(other);
    bool fits = walk.seen_stacks && walk.unnamed_modules && levels && other_levels;
    query->out_of_memory |= !fits;
    struct groups groups = {query, shot->source, .subject = shot->subject, .take = take_sample,
                            .context = &walk};
    if (fits)
        groups_collect(&groups);
    groups_deinit(&groups);
    for (size_t i = 0; fits && i < stacks->modules.count; i++) {
        const struct module_row *module = ARRAY_AT(&stacks->modules, struct module_row, i);
        if (walk.unnamed_modules[i + 1] && module_symbols_has_file(profile, module) &&
            is_unmatched(profile, i, levels[i + 1], other, other_levels))
            add_once(list, name_of(profile, module));
    }
    free(walk.seen_stacks);
    free(walk.unnamed_modules);
    free(levels);
    free(other_levels);
}
