/* The section `memory`: what the kernel says that the process holds, and where that is. */
#include "decode/profile/memory/mappings.h"
#include "decode/profile/memory/resident.h"
#include "decode/profile/memory/unseen.h"
#include "decode/profile/process.h"
#include "decode/query/groups.h"
#include "decode/query/report.h"

enum { MAPPED_RESIDENT_BYTES, MAPPED_BYTES };

static void collect(const struct profile *profile, uint64_t subject, struct groups *groups)
{
    (void)subject;
    const struct mappings *mappings = profile_part(profile, &mappings_part);
    ARRAY_EACH (&mappings->sites, const struct mapping_site, site)
        groups_add(groups, &(struct sample){
                               site->stack, site->thread,
                               .value = {site->resident_bytes, site->mapped_bytes, site->calls}});
}

const struct metric_source mappings_source = {
    "mappings",
    CLASS_ALLOC,
    {{"resident_bytes", UNIT_BYTES, "resident bytes of mappings"},
     {"mapped_bytes", UNIT_BYTES, "bytes mapped"},
     {"map_count", UNIT_COUNT, "mappings made"}},
    collect,
};

/* Whether each of malloc's blocks was seen, so that the rest of its memory is known to be free. */
static bool saw_whole_heap(const struct profile *profile)
{
    const struct process_row *row = &profile->process->row;
    return process_runtime(row) == RUNTIME_NATIVE && !(row->unmeasured & CLASS_ALLOC) &&
           !unseen_blocks_may_exist(profile);
}

static void add_resident(const struct profile *profile, cJSON *memory)
{
    static const char *const names[SHARE_COUNT] = {
        [SHARE_HEAP] = "heap_bytes",       [SHARE_OVERHEAD] = "overhead_bytes",
        [SHARE_FREE] = "free_bytes",       [SHARE_MAPPINGS] = "mapping_bytes",
        [SHARE_OTHER] = "other_bytes",     [SHARE_STACKS] = "stack_bytes",
        [SHARE_GLOBALS] = "global_bytes",  [SHARE_FILES] = "file_bytes",
        [SHARE_TAPLINE] = "tapline_bytes",
    };
    const struct resident_row *row =
        &((struct resident *)profile_part(profile, &resident_part))->row;
    if (!row->rss_bytes) {
        json_add_null(memory, "resident");
        return;
    }
    cJSON *out = json_add_object(memory, "resident");
    json_add_u64(out, "time_ns", row->time_ns);
    json_add_u64(out, "rss_bytes", row->rss_bytes);
    json_add_u64(out, "untouched_heap_bytes", row->untouched_bytes);
    json_add_u64(out, "assumed_heap_bytes", row->assumed_bytes);
    json_add_flag(out, "other_allocator", resident_has_other_allocator(profile));
    cJSON *parts = json_add_object(out, "parts");
    bool is_whole = saw_whole_heap(profile);
    for (size_t i = 0; i < SHARE_COUNT; i++)
        json_add_u64(parts, i == SHARE_FREE && !is_whole ? "unseen_heap_bytes" : names[i],
                     row->shares[i]);
}

static void add_mappings(struct query *query, cJSON *memory)
{
    if (!metrics_measured(query->profile, CLASS_ALLOC) ||
        process_runtime(&query->profile->process->row) != RUNTIME_NATIVE) {
        json_add_null(memory, "mappings");
        return;
    }
    cJSON *out = json_add_object(memory, "mappings");
    size_t order = metrics_index(&mappings_source, query->sort, MAPPED_RESIDENT_BYTES);
    struct sample total = groups_answer(
        (struct groups){query, &mappings_source, BY_STACK, .order = order}, out, "sites");
    /* By size, since a caller whose mappings are all untouched has no other weight. */
    order = metrics_index(&mappings_source, query->sort, MAPPED_BYTES);
    groups_answer((struct groups){query, &mappings_source, BY_CALLER, .order = order}, out, "top");
    groups_add_values(out, &mappings_source, &total);
    if (!out || !cJSON_IsNull(json_get(memory, "resident")))
        return;
    json_make_null(out, "resident_bytes");
    for (cJSON *list = out->child; list; list = list->next) {
        for (cJSON *item = list->child; item; item = item->next)
            json_make_null(item, "resident_bytes");
    }
}

static void add(struct query *query, cJSON *report)
{
    const struct process_row *row = &query->profile->process->row;
    cJSON *out = json_add_object(report, "memory");
    json_add_nonzero(out, "rss_bytes", row->rss_bytes);
    json_add_nonzero(out, "peak_rss_bytes", row->peak_rss_bytes);
    /* Only the process itself can take a last reading, as it exits or calls exec. */
    json_add_flag(out, "peak_rss_may_be_higher",
                  row->state == STATE_KILLED || row->state == STATE_LOST);
    add_resident(query->profile, out);
    add_mappings(query, out);
}

const struct report_section memory_section = {"memory", false, add};
