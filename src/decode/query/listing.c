#include "decode/query/listing.h"

#include "decode/profile/memory/allocs.h"
#include "decode/profile/process.h"
#include "decode/query/memory/alloc.h"
#include "decode/query/session.h"

void listing_describe(const struct profile *profile, cJSON *out)
{
    const struct alloc_totals *heap = &profile->allocs->totals;
    bool knows_heap = alloc_is_measured(profile) && alloc_knows(profile, ALLOC_LIVE_BYTES);
    session_describe(profile, out);
    json_add_u64(out, "live_bytes", knows_heap ? heap->live_bytes : JSON_UNKNOWN);
    json_add_u64(out, "peak_bytes", knows_heap ? heap->peak_bytes : JSON_UNKNOWN);
    json_add_nonzero(out, "rss_bytes", profile->process->row.rss_bytes);
    json_add_nonzero(out, "peak_rss_bytes", profile->process->row.peak_rss_bytes);
}

bool listing_fill_in(cJSON *entry)
{
    static const char *const later[] = {"stalled_ns", "sampled_from_ns", "run",
                                        "title",      "live_bytes",      "peak_bytes",
                                        "rss_bytes",  "peak_rss_bytes"};
    bool lacked = false;
    for (size_t i = 0; i < ARRAY_SIZE(later); i++) {
        if (json_get(entry, later[i]))
            continue;
        json_add_null(entry, later[i]);
        lacked = true;
    }
    return lacked;
}
