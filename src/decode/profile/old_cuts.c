#include "decode/profile/old_cuts.h"

#include "decode/profile/fork/sharing.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"

#include <stdlib.h>

/* The agent's own frames counted towards the limit, and were then left out. */
enum { OLD_LIMIT = 128, OLD_LIMIT_LESS_OWN = OLD_LIMIT - 4 };

/* How far it is from a row to the nearest and the farthest innermost frame; 0 for such a frame. */
struct reach {
    uint8_t least, most;
};

static void mark(struct profile *profile, struct stack_row *root)
{
    struct array *locations = &profile->stacks->locations;
    const struct location_row *location =
        TABLE_ROW(locations, struct location_row, root->location - 1);
    if (!location || location->is_cut)
        return;
    struct location_row marked = {location->module, location->offset, true};
    struct location_row *added = PROFILE_ADD(profile, locations, struct location_row);
    if (added) {
        *added = marked;
        root->location = locations->count;
    }
}

/* A thread's real outermost frame has shorter stacks too. Where a cut fell, all are at the limit.
 */
void old_cuts_mark(struct profile *profile)
{
    struct array *rows = &profile->stacks->stacks;
    if (profile->process->row.flags & PROCESS_MARKS_STACKS || rows->count < OLD_LIMIT)
        return;
    sharing_forget_rows(profile);
    struct reach *reaches = calloc(rows->count + 1, sizeof *reaches);
    profile->process->row.out_of_memory |= !reaches;
    for (size_t id = reaches ? rows->count : 0; id; id--) {
        struct stack_row *row = ARRAY_AT(rows, struct stack_row, id - 1);
        uint8_t least = (uint8_t)MIN(reaches[id].least + 1, UINT8_MAX);
        uint8_t most = (uint8_t)MIN(reaches[id].most + 1, UINT8_MAX);
        if (row->caller && row->caller < id) {
            struct reach *caller = &reaches[row->caller];
            caller->least = caller->least && caller->least < least ? caller->least : least;
            caller->most = MAX(caller->most, most);
        } else if (most == OLD_LIMIT && least >= OLD_LIMIT_LESS_OWN) {
            mark(profile, row);
        }
    }
    free(reaches);
}
