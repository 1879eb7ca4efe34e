/* This image's connection to the daemon: the socket, and the memory shared with it. */
#ifndef AGENT_CORE_STREAM_LINK_H
#define AGENT_CORE_STREAM_LINK_H

#include "common/error.h"
#include "protocol/frame.h"
#include "protocol/shared.h"

#include <sys/types.h>

enum link_occasion { LINK_START, LINK_FORK, LINK_RESUME };

/*
 * Says hello with the encoded PROCESS event. On success the caller publishes the control page.
 * Where a daemon has been and is no more, it succeeds with a page that says so.
 */
int link_open(const void *hello, size_t size, uint32_t mode, enum link_occasion occasion,
              struct error *error, struct shared_control **out);
bool link_has_said_hello(void);
/* Once the daemon has gone: whether it was sent a FRAME_REJOIN, and never read the session. */
bool link_was_refused(void);
/* Marks the daemon as gone if it has hung up. */
void link_check(void);
/* As link_daemon_pid, or -1 unless the same user has a daemon at the socket. It does not wait. */
pid_t link_find_daemon(void);

/* False once the daemon has ended the session, or the program has closed our socket. */
bool link_is_heard(void);
/* Closes the socket and unmaps the lanes. No other thread may be inside the agent. */
void link_close(void);

/*
 * Sends a frame, with `fd` unless that is -1, and waits for room for as long as the daemon keeps
 * reading, and for a lane's block within --max-stall-share. That block also counts as sent once the
 * daemon has taken it from shared memory, which is how events still flow after the program has
 * closed our socket.
 */
bool link_send(const struct frame *frame, const void *payload, int fd,
               const struct shared_lane *lane);

/* Whether an attempt to send the lane's block is pointless for now. It makes no system call. */
bool link_refuses(const struct shared_lane *lane);

/* Where the daemon listens; "" if that is not known. */
const char *link_socket_path(void);

/* 0 if the daemon is in another pid namespace. */
uint64_t link_daemon_pid(void);

#endif
