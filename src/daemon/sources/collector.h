/* The source of a session whose agent is on this machine. */
#ifndef DAEMON_SOURCES_COLLECTOR_H
#define DAEMON_SOURCES_COLLECTOR_H

#include "common/io.h"
#include "daemon/sessions/session.h"
#include "daemon/sources/lanes.h"

struct collector {
    struct session *session;
    struct reactor *reactor;
    int socket, pidfd;
    pid_t pid;
    struct lanes lanes;
    struct presence *presence; /* may be NULL */

    uint64_t lost_events, stalled_ns, thinned_bytes; /* as last told */
    uint64_t whole_until_ns;
    bool told_missed, told_memory, told_children, told_damaged, told_dropped;
    bool replaced;     /* the process has opened another session */
    bool over;         /* END is in */
    bool is_dismissed; /* the agent is to do as if the daemon had stopped */
    bool has_begun, follows_run;
    uint64_t latest_event_ns, quiet_since_ns;

    struct event process;
    char process_text[];
};

/*
 * Opens a session for a hello, which has CODEC_SLACK bytes after it, taking the descriptors that it
 * uses. `run` is NULL unless the hello came through a hello socket. See hellos.h for where it runs.
 */
void collector_admit(struct daemon *daemon, struct run *run, const uint8_t *message, size_t size,
                     struct io_extras *extras);

/* With the session's lock. */
void collector_inject(struct collector *collector, struct event event);
/* Brings in all earlier events, and the end if the process has ended. */
void collector_cut(struct collector *collector, bool asked);
/* Ends the session while the process goes on. */
void collector_end(struct collector *collector, enum session_state state);

#endif
