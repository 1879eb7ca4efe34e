/* How long the program may wait for a daemon that shows no sign of life. */
#ifndef AGENT_CORE_STREAM_PATIENCE_H
#define AGENT_CORE_STREAM_PATIENCE_H

#include "protocol/run_page.h"
#include "protocol/shared.h"

/* One wait. It starts as zeros. */
struct patience {
    uint64_t heartbeat;
    uint64_t silent_since_ns, next_look_ns;
};

/*
 * Called before each nap. False once the session's heartbeat has stood still for --max-stall, here
 * or, as far as is known, in another thread or process of the run.
 */
bool patience_lasts(struct patience *patience, const struct shared_control *control);
/* Whether the daemon has gone, or some thread has given up with no sign of life since. */
bool patience_has_ended(const struct shared_control *control);
/* Counts this process among those that have no session because the daemon was silent. */
void patience_note_missed(void);
/* NULL if it cannot be reached. The caller unmaps it. */
struct run_page *patience_map_page(void);

#endif
