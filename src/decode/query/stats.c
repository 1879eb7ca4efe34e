/* The section `stats`: what the stream is made of. */
#include "decode/profile/process.h"
#include "decode/query/report.h"
#include "protocol/frame.h"

static void add_kind(cJSON *list, const char *name, const struct kind_stats *kind)
{
    cJSON *item = json_add_object(list, NULL);
    json_add_text(item, "name", name);
    json_add_u64(item, "count", kind->count);
    json_add_u64(item, "min",
                 kind->sizes ? (unsigned)__builtin_ctzll(kind->sizes) : kind->min_large);
    json_add_u64(item, "max",
                 kind->max_large ? kind->max_large
                                 : 63 - (uint64_t)__builtin_clzll(kind->sizes | 1));
    json_add_u64(item, "bytes", kind->bytes);
}

static void add(struct query *query, cJSON *report)
{
    const struct process *process = query->profile->process;
    uint64_t bytes = 0;
    for (size_t kind = 0; kind < KIND_LIMIT; kind++)
        bytes += process->kinds[kind].bytes;

    cJSON *out = json_add_object(report, "stats");
    json_add_u64(out, "events", process_event_count(process));
    json_add_u64(out, "bytes", bytes);
    json_add_nonzero(out, "compressed_bytes", process->row.packed_bytes);
    json_add_u64(out, "blocks", process->row.blocks);
    json_add_u64(out, "block_overhead_bytes", process->row.blocks * FRAME_HEADER_SIZE);
    cJSON *list = json_add_array(out, "kinds");
    for (size_t kind = 0; kind < KIND_LIMIT; kind++) {
        if (process->kinds[kind].count)
            add_kind(list, kind_table[kind].name, &process->kinds[kind]);
    }
}

const struct report_section stats_section = {"stats", false, add};
