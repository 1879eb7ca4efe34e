/*
 * The sockets that the loop watches: listeners, connections that have said nothing yet, and the
 * doors of runs. A hello opens a session; any other connection goes to a thread of its own.
 */
#ifndef DAEMON_GATES_H
#define DAEMON_GATES_H

#include "daemon/daemon.h"

struct run;

/* On the loop's thread. The first takes `fd`, and the second closes it if it was added. */
int gates_add_listener(struct daemon *daemon, int fd);
void gates_remove_listener(struct daemon *daemon, int fd);

/* These two are for other threads. The door takes `fd`, and holds the run until it closes. */
int gates_add_door(struct daemon *daemon, int fd, struct run *run);
/* Opens a session for every hello that was sent before the call. */
void gates_admit_waiting(struct daemon *daemon);

#endif
