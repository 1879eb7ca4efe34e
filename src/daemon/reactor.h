/*
 * A reactor is a function that the loop puts on the pool whenever one of its descriptors is
 * readable or its deadline has come. It never runs twice at once, and between runs it has no
 * thread. It may run when nothing has happened. Each session and each connection is one.
 */
#ifndef DAEMON_REACTOR_H
#define DAEMON_REACTOR_H

#include "daemon/daemon.h"

enum { REACTOR_MAX_FDS = 2 };

struct reactor;

/* What it waits for next. */
struct interest {
    int fds[REACTOR_MAX_FDS]; /* -1 for none; each stays open until reactor_end */
    uint64_t deadline_ns;     /* 0 runs it again as soon as no other task waits */
};

/* `next` starts as nothing at all. The function should return after a bounded amount of work. */
typedef void reactor_function(void *context, struct interest *next);

/* It first runs at reactor_wake. NULL when out of memory. */
struct reactor *reactor_create(struct daemon *daemon, enum rank rank, reactor_function *run,
                               void *context);
/* On any thread, and not after reactor_end. If it is running, it will run once more. */
void reactor_wake(struct reactor *reactor);
/* From within its function: the rank of later runs. */
void reactor_set_rank(struct reactor *reactor, enum rank rank);
/* From within its function, which then never runs again, or before its first run. */
void reactor_end(struct reactor *reactor);

/* Starts the pool. As it stops, it lets running tasks end, and joins the threads. */
extern const struct service reactors_service;

#endif
