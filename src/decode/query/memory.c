/* The section `memory`: what the kernel says that the process holds. */
#include "decode/profile/process.h"
#include "decode/query/report.h"

static void add(struct query *query, cJSON *report)
{
    const struct process_row *row = &query->profile->process->row;
    cJSON *out = json_add_object(report, "memory");
    json_add_u64(out, "rss_bytes", row->rss_bytes ? row->rss_bytes : JSON_UNKNOWN);
    json_add_u64(out, "peak_rss_bytes", row->peak_rss_bytes ? row->peak_rss_bytes : JSON_UNKNOWN);
}

static const struct report_section memory_section = {"memory", 30, false, add};
REGISTER(report_sections, memory_section);
