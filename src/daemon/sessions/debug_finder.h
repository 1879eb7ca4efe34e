/*
 * The daemon's side of a run's finder (clients/symbols/finder.h). It asks about each module once,
 * and keeps the answers. A slow answer holds up only this run. Safe on any thread.
 */
#ifndef DAEMON_SESSIONS_DEBUG_FINDER_H
#define DAEMON_SESSIONS_DEBUG_FINDER_H

#include "common/debug_files.h"
#include "daemon/daemon.h"
#include "protocol/debug_requests.h"

struct debug_finder;

/* It lasts as long as the finder. */
struct debug_answer {
    struct debug_files *files; /* NULL if the symbol reader can find as much by itself */
    char *trouble;             /* for the user, or NULL */
};

/* Its owner's memory. `wake` runs on any thread, and may free it. */
struct debug_waiter {
    void (*wake)(struct debug_waiter *waiter);
    struct debug_waiter *next;
};

struct debug_limits {
    uint64_t patience_ns; /* for one answer; the finder has failed after that */
    bool may_download;
};

/* Takes the socket. NULL when out of memory. */
struct debug_finder *debug_finder_create(struct daemon *daemon, int socket,
                                         struct debug_limits limits);
/* Accepts NULL. Nobody may be waiting. */
void debug_finder_release(struct debug_finder *finder);

/* Adds the module to those of debug_finder_list, which a question does not. */
void debug_finder_note(struct debug_finder *finder, const struct debug_module *module);
void debug_finder_list(struct debug_finder *finder, cJSON *list);

/* NULL if the answer is still to come. Any waiter is then woken when it is there. */
const struct debug_answer *debug_finder_ask(struct debug_finder *finder,
                                            const struct debug_module *module,
                                            struct debug_waiter *waiter);
/*
 * Waits for the answer, and so is not for a session's owner. If `is_urgent`, it does not wait a
 * download out, and the answer may be empty.
 */
const struct debug_answer *debug_finder_await(struct debug_finder *finder,
                                              const struct debug_module *module, bool is_urgent);

#endif
