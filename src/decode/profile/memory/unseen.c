#include "decode/profile/memory/unseen.h"

#include "decode/profile/process.h"

struct unseen {
    uint64_t at_fork; /* what a child inherits */
};

extern const struct part unseen_part;

bool unseen_blocks_may_exist(const struct profile *profile)
{
    const struct unseen *unseen = profile_part(profile, &unseen_part);
    const struct process_row *row = &profile->process->row;
    return unseen->at_fork || row->incomplete || row->out_of_memory || row->gaps ||
           row->ever_disabled & CLASS_ALLOC || row->flags & PROCESS_SINCE_ATTACH;
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    (void)event;
    ((struct unseen *)state)->at_fork = unseen_blocks_may_exist(profile);
}

static const struct table_info tables[] = {
    TABLE("unseen", struct unseen, at_fork, uint64_t, TABLE_SINGLE | TABLE_INHERITED),
    {0},
};

const struct part unseen_part = {sizeof(struct unseen), tables, EVENT_FORK, EVENT_FORK,
                                 .apply = apply};
