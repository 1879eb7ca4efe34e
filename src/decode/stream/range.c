#include "decode/stream/range.h"

#include "decode/profile/memory/heapshots.h"
#include "decode/profile/memory/thinning.h"
#include "decode/profile/process.h"

/* A native graph names its groups by their places among those of the whole heap. */
static void drop_graphs(struct profile *profile, bool lacks_start, bool lacks_end)
{
    struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    ARRAY_EACH (&heapshots->shots, struct heapshot_row, shot) {
        if (shot->flags & HEAPSHOT_MANAGED || shot->state == HEAPSHOT_PLAIN)
            continue;
        if (lacks_start)
            heapshots_give_up(profile, shot,
                              "leaks and retained sizes are not measured in a range that begins "
                              "after the start");
        else if (lacks_end && shot->state == HEAPSHOT_SCANNING)
            heapshots_give_up(profile, shot, "the range ends before its object graph came");
    }
}

void range_apply(const struct input_request *request, struct profile *profile)
{
    if (!request->has_range)
        return;
    struct process_row *row = &profile->process->row;
    profile->process->range =
        (struct time_range){true, request->from_ns, request->to_ns, row->time_ns};
    bool lacks_end = request->to_ns < row->time_ns;
    /* Waits and calls that are still open count up to this time. */
    row->time_ns = MIN(row->time_ns, request->to_ns);
    /* The kernel's peak is that since the start. */
    if (request->from_ns)
        row->peak_rss_bytes = 0;
    /* Counts of statements are sent long after they ran. */
    if (request->from_ns || lacks_end)
        row->unmeasured |= CLASS_COVERAGE;
    thinning_fit_range(profile, request->to_ns);
    drop_graphs(profile, request->from_ns, lacks_end);
}
