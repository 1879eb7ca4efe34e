#include "decode/query/memory/shot.h"

#include "decode/profile/managed/objects.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/process.h"
#include "decode/query/memory/alloc.h"
#include "decode/query/memory/heapshots.h"
#include "decode/query/memory/timeline.h"
#include "decode/query/session.h"

_Static_assert((int)HEAPSHOT_BYTES == SHOT_METRIC_BYTES && (int)TIMELINE_BYTES == SHOT_METRIC_BYTES,
               "the sources of shots agree");

int shot_find(const struct profile *profile, const char *text, struct error *error,
              struct shot *out)
{
    const struct process_row *row = &profile->process->row;
    bool is_peak = text && strcmp(text, "peak") == 0;
    const struct heapshot_row *shot = NULL;
    int rc = text && *text && !is_peak ? heapshots_find(profile, text, error, &shot) : 0;
    if (rc < 0 && strcmp(text, "last") != 0)
        return rc;
    if (!alloc_is_measured(profile) && !(shot && process_runtime(row) == RUNTIME_MONO))
        return error_set(error, -ENODATA, "the heap of %s was not measured; its report says why",
                         session_name(profile).text);
    if (!shot && timeline_now(profile).heap_is_unknown)
        return error_set(error, -ENODATA,
                         "the heap of %s has not been walked; take a heapshot first",
                         session_name(profile).text);
    const struct array *walks = &profile->objects->censuses;
    const struct census_row *walk = TABLE_ROW(walks, struct census_row, walks->count - 1);
    if (shot)
        *out = (struct shot){&heapshot_source, shot->id, "heapshot", shot->id, shot->time_ns};
    else if (is_peak)
        *out = (struct shot){&timeline_source, TIMELINE_PEAK, "peak",
                             .time_ns = profile->allocs->totals.peak_time_ns};
    else
        *out = (struct shot){&timeline_source, TIMELINE_NOW, "latest",
                             .time_ns = walk ? walk->time_ns : row->time_ns};
    return 0;
}
