/*
 * The blocks on their way into a run's recording. A job compresses and writes them in order, so a
 * session waits for a disk or a pipe only once the queue is full. Safe on any thread.
 */
#ifndef DAEMON_SESSIONS_RECORD_QUEUE_H
#define DAEMON_SESSIONS_RECORD_QUEUE_H

#include "daemon/daemon.h"
#include "protocol/frame.h"

struct reactor;
struct record_queue;

/* One session's blocks. All zeros is a new one. It must stay until they have left the queue. */
struct record_tally {
    uint64_t given, done;        /* under the queue's lock */
    uint64_t packed_bytes;       /* of those that are done, with headers */
    struct reactor *waiter;      /* under the queue's lock; woken once all are done */
    _Atomic uint64_t *heartbeat; /* that the session's agent watches; may be NULL */
};

/* Takes `fd` unless it returns NULL, for want of memory. */
struct record_queue *record_queue_create(struct workers *workers, int fd, uint64_t max_bytes);
/* Does not wait: a job seals the file, closes it, and frees the queue. Accepts NULL. */
void record_queue_close(struct record_queue *queue);

/* Has the file emptied, unless that has been done. Does not wait. */
void record_queue_open(struct record_queue *queue);
/* Copies the block, which need not be compressed yet. */
void record_queue_add(struct record_queue *queue, struct record_tally *tally,
                      const struct frame *frame, const void *payload);
struct record_tally record_queue_count(struct record_queue *queue,
                                       const struct record_tally *tally);
/* Returns once the tally's blocks so far are written, or the recording has stopped. */
void record_queue_await(struct record_queue *queue, const struct record_tally *tally);
/* Whether that would wait. If so, the reactor is woken when it no longer would. */
bool record_queue_wake_later(struct record_queue *queue, struct record_tally *tally,
                             struct reactor *reactor);
/* Tells the agents whose sessions wait for room that the daemon is alive. */
void record_queue_beat(struct record_queue *queue);
/* As record_queue_await, for all blocks so far, and a seal after them. */
void record_queue_seal(struct record_queue *queue);
/* A negative errno if the recording has stopped early. The figures lack nothing even then. */
int record_queue_stop_cause(struct record_queue *queue, struct error *cause);

#endif
