/* What the processes of one `run` or `attach` share: a hello socket, options and a recording. */
#ifndef DAEMON_SESSIONS_RUNS_H
#define DAEMON_SESSIONS_RUNS_H

#include "daemon/daemon.h"
#include "daemon/sessions/debug_finder.h"
#include "daemon/sessions/record_queue.h"
#include "daemon/sessions/run_options.h"
#include "daemon/sessions/unprofiled.h"
#include "protocol/run_page.h"

struct run {
    /* Fixed. */
    struct daemon *daemon;
    uid_t uid;
    struct run_options options;
    struct run_page *page;          /* may be NULL */
    struct record_queue *recording; /* NULL if there is none */

    struct debug_finder *_Atomic finder; /* set at most once, before the first session */
    _Atomic bool has_client;
    _Atomic unsigned references;
    _Atomic uint64_t session_count; /* evicted ones too */
    _Atomic uint64_t answered_sessions;
    _Atomic unsigned unwritten_sessions; /* ended, and waiting for the recording */
    _Atomic bool has_refused, has_lost_upstream;
    _Atomic bool any_told, root_told; /* that the run is incomplete */
    _Atomic bool hello_socket_closed; /* no process is left that has inherited it */
    _Atomic uint64_t attached_ns;     /* when an attach had taken all its processes, or 0 */
    _Atomic bool has_copies;          /* of malloc's address, in some process of an attach */
    _Atomic bool is_detached;         /* as a whole: a session that begins after this is ended */
    struct unprofiled unprofiled;

    pthread_mutex_t lock; /* guards this group; taken after a session's */
    pthread_cond_t changed;
    int wait_status; /* of that process; -1 until the client tells */
    bool client_left;
    struct error trouble; /* the first thing that the user has to be told; empty if none */

    pthread_mutex_t writing; /* its own, since a write may wait and the loop must not */
    _Atomic int answers_fd;  /* -1 if there are no questions, or no more */

    struct run *prev, *next;
};

/* Takes the page and the descriptors, which may be -1. NULL when out of memory. */
struct run *run_create(struct daemon *daemon, uid_t uid, const cJSON *params, struct run_page *page,
                       int answers_fd, int recording_fd);
/* For an agent that lost its hello socket. Retained, or NULL. */
struct run *run_find(struct daemon *daemon, uint64_t key, uid_t uid);
/* Whether a client has yet to read the outcome of the run with this key. */
bool runs_await_outcome(struct daemon *daemon, uint64_t key);
size_t runs_count(struct daemon *daemon);

/* All of these accept NULL. */
const struct run_options *run_options(const struct run *run);
struct run *run_retain(struct run *run);
void run_release(struct run *run);
/* These two give NULL if there is none. */
struct debug_finder *run_finder(const struct run *run);
struct record_queue *run_recording(const struct run *run);
/* The recording has all that has happened so far. */
void run_seal_recording(struct run *run);
/* Adds why the recording has stopped early, or null. */
void run_describe_recording(struct run *run, cJSON *out);
void run_note_trouble(struct run *run, const char *format, ...) PRINTF(2, 3);
/* One of its processes gets no session. */
void run_note_refusal(struct run *run);
/* Whether one was refused, or gave up waiting for a session. */
bool run_lacks_processes(const struct run *run);
/* Its processes may wait for the daemon again. */
void run_note_progress(struct run *run);
/* The client has reaped the process, or with -1 will not. */
void run_note_end(struct run *run, int wait_status);
/* No more answers are written after this. */
void run_stop_answers(struct run *run);
void run_note_client_gone(struct run *run);

/* Waits a little for run_note_end. -1 if the status is not known. */
int run_wait_status(struct run *run);

extern const struct service runs_service;

#endif
