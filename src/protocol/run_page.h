/*
 * Memory that a run's client, daemon and processes all share, so that they wait out a silent daemon
 * once and not once each. An agent maps it only for as long as it needs to. It finds the file in a
 * message that stays queued in the hello socket, or else among the client's descriptors.
 */
#ifndef PROTOCOL_RUN_PAGE_H
#define PROTOCOL_RUN_PAGE_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* With tgkill, from the program to the client: it has changed its process group. */
enum { RUN_GROUP_SIGNAL = SIGCHLD };

enum { RUN_MAX_KILLED = 16384 };

struct run_page {
    _Atomic uint32_t stalled; /* someone has waited in vain; the daemon clears it */
    _Atomic uint32_t missed;  /* processes that have no session because of that */
    /* The daemon counts each second in the first, and in the second too if it waits for upstream.
     */
    _Atomic uint32_t seconds, upstream_seconds;
    _Atomic uint32_t group_changes;       /* how many of those signals the client has acted on */
    _Atomic uint64_t plain_programs[256]; /* keys of files that have no allocator to hook */

    /* For --max-rss: processes that were killed and then reaped, and a bound on the RSS of each. */
    _Atomic uint32_t killed_count;
    _Atomic uint64_t killed_rss_bytes;
    _Atomic pid_t killed[RUN_MAX_KILLED];
};

/* Returns a descriptor, or -1. */
int run_page_create(void);
/* NULL if `fd` is not such a file. */
struct run_page *run_page_map(int fd);
/* Accepts NULL. */
void run_page_unmap(struct run_page *page);

void run_page_add_killed(struct run_page *page, pid_t pid, uint64_t most_rss_bytes);
/* Whether `pid` was listed. Each entry is taken only once, since pids are reused. */
bool run_page_take_killed(struct run_page *page, pid_t pid);

#endif
