/*
 * The sockets that the loop watches: listeners, connections that have said nothing yet, and the
 * hello sockets of runs. A hello opens a session; any other connection is a client.
 */
#ifndef DAEMON_CONTROL_SOCKETS_H
#define DAEMON_CONTROL_SOCKETS_H

#include "daemon/daemon.h"

struct run;

/* On the loop's thread. The first takes `fd`, and the second closes it if it was added. */
int sockets_add_listener(struct daemon *daemon, int fd);
void sockets_remove_listener(struct daemon *daemon, int fd);

/* These two are for other threads. The first takes `fd`, and holds the run until it closes. */
int sockets_add_hello_socket(struct daemon *daemon, int fd, struct run *run);
/* Opens a session for every hello that was sent before the call. */
void sockets_admit_waiting(struct daemon *daemon);

extern const struct service sockets_service;
/* As it stops, admits the hellos that are still waiting, and then nobody else. */
extern const struct service last_hellos_service;

#endif
