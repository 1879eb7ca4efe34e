/* Runs jobs on the pool one at a time, in the order in which they came. Safe on any thread. */
#ifndef DAEMON_SERIAL_H
#define DAEMON_SERIAL_H

#include "daemon/daemon.h"

struct serial_queue {
    struct work work;
    struct workers *workers;
    pthread_mutex_t lock;
    pthread_cond_t progress;
    struct work *jobs;
    uint64_t given, done;
};

void serial_init(struct serial_queue *queue, struct workers *workers);
/* The job has RANK_JOB, and may free itself. */
void serial_submit(struct serial_queue *queue, struct work *job);
/* Waits for the jobs given so far. False if CLOCK_MONOTONIC passes `deadline_ns` first. */
bool serial_await(struct serial_queue *queue, uint64_t deadline_ns);

#endif
