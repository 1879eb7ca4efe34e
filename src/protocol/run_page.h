/*
 * Memory that a run's client, daemon and processes all share, so that they wait out a silent daemon
 * once and not once each. An agent maps it only when it has to wait. It finds the file in a message
 * that stays queued in the hello socket, or else among the client's descriptors.
 */
#ifndef PROTOCOL_RUN_PAGE_H
#define PROTOCOL_RUN_PAGE_H

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

/* With tgkill, from the program to the client: it has changed its process group. */
enum { RUN_GROUP_SIGNAL = SIGCHLD };

struct run_page {
    _Atomic uint32_t stalled; /* someone has waited in vain; the daemon clears it */
    _Atomic uint32_t missed;  /* processes that have no session because of that */
    /* The daemon counts each second in the first, and in the second too if it waits for upstream.
     */
    _Atomic uint32_t seconds, upstream_seconds;
    _Atomic uint32_t group_changes; /* how many of those signals the client has acted on */
};

/* Returns a descriptor, or -1. */
int run_page_create(void);
/* NULL if `fd` is not such a file. */
struct run_page *run_page_map(int fd);
/* Accepts NULL. */
void run_page_unmap(struct run_page *page);

#endif
