/* The section `modules`: their builds, and how much is blamed on frames without a name. */
#include "decode/names/module_symbols.h"
#include "decode/profile/texts.h"
#include "decode/query/groups.h"
#include "decode/query/report.h"

#include <stdlib.h>

/* What the tables of a report are ranked by. */
static const struct ranked {
    const struct metric_source *source;
    const char *metrics[3];
} ranked[] = {
    {&alloc_source, {"count", "bytes", "peak_bytes"}},
    {&cpu_source, {"samples"}},
    {&locks_source, {"wait_ns"}},
};

struct tally {
    const struct query *query;
    struct sample *unnamed; /* by module id */
    struct sample total;
};

static void take_sample(void *context, const struct sample *sample)
{
    struct tally *tally = context;
    const struct query *query = tally->query;
    uint64_t stack = names_blamed_stack(query->names, sample->stack);
    const struct frame_name *frames;
    names_location(query->names, names_row(query->profile, stack).location, &frames);
    uint64_t id = frames->is_unnamed ? module_symbols_of_stack(query->profile, stack) : 0;
    for (size_t i = 0; i < METRICS_MAX; i++) {
        tally->unnamed[id].value[i] += sample->value[i];
        tally->total.value[i] += sample->value[i];
    }
}

/* Raises each module's percentage to its share of these metrics. */
static void weigh(struct query *query, const struct ranked *row, uint64_t *percents)
{
    size_t count = query->profile->stacks->modules.count;
    struct tally tally = {query, .unnamed = calloc(count + 1, sizeof *tally.unnamed)};
    query->out_of_memory |= !tally.unnamed;
    if (!tally.unnamed)
        return;
    struct groups groups = {query, row->source, .take = take_sample, .context = &tally};
    groups_collect(&groups);
    groups_deinit(&groups);
    for (size_t i = 0; i < ARRAY_SIZE(row->metrics) && row->metrics[i]; i++) {
        size_t metric = metrics_index(row->source, row->metrics[i], 0);
        for (size_t id = 1; id <= count && tally.total.value[metric]; id++) {
            __uint128_t hundredfold = (__uint128_t)tally.unnamed[id].value[metric] * 100;
            percents[id] = MAX(percents[id], (uint64_t)(hundredfold / tally.total.value[metric]));
        }
    }
    free(tally.unnamed);
}

static void add_module(const struct profile *profile, const struct module_row *module,
                       enum symbols_level level, uint64_t percent, cJSON *item)
{
    static const char *const level_names[] = {
        [LEVEL_OFFSETS] = "none", [LEVEL_NAMES] = "names", [LEVEL_LINES] = "lines"};
    const char *path = texts_get(profile, module->path);
    json_add_text(item, "name", basename(path));
    json_add_text(item, "path", path);
    json_add_text(item, "build_id", module->build_id ? texts_get(profile, module->build_id) : NULL);
    json_add_text(item, "symbols", level_names[level]);
    json_add_u64(item, "unnamed_percent", percent);
}

/* A process may have loaded a file twice, and a forked child defines its parent's modules again. */
static void add_list(struct query *query, enum symbols_level *levels, uint64_t *percents,
                     cJSON *list)
{
    const struct array *modules = &query->profile->stacks->modules;
    struct map firsts = {0};
    for (size_t id = 1; id <= modules->count; id++) {
        uint64_t key = ARRAY_AT(modules, struct module_row, id - 1)->key;
        uint64_t first = map_get(&firsts, key);
        if (!first) {
            query->out_of_memory |= !map_put(&firsts, key, id);
            continue;
        }
        levels[first] = MAX(levels[first], levels[id]);
        percents[first] = MIN(percents[first] + percents[id], 100);
    }
    for (size_t id = 1; id <= modules->count; id++) {
        const struct module_row *module = ARRAY_AT(modules, struct module_row, id - 1);
        bool is_jit = strcmp(texts_get(query->profile, module->path), JIT_MODULE_PATH) == 0;
        if (map_get(&firsts, module->key) == id &&
            (module_symbols_has_file(query->profile, module) || (is_jit && percents[id])))
            add_module(query->profile, module, levels[id], percents[id],
                       json_add_object(list, NULL));
    }
    map_deinit(&firsts);
}

static void add(struct query *query, cJSON *report)
{
    const struct profile *profile = query->profile;
    enum symbols_level *levels = module_symbols_levels(profile);
    uint64_t *percents = calloc(profile->stacks->modules.count + 1, sizeof *percents);
    query->out_of_memory |= !levels || !percents;
    for (size_t i = 0; percents && i < ARRAY_SIZE(ranked); i++) {
        if (metrics_source_measured(profile, ranked[i].source))
            weigh(query, &ranked[i], percents);
    }
    if (levels && percents)
        add_list(query, levels, percents, json_add_array(report, "modules"));
    free(levels);
    free(percents);
}

const struct report_section modules_section = {"modules", false, add};
