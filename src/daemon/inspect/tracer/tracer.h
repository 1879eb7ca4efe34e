/*
 * The daemon never uses ptrace itself, since the threads that it held would stay stopped for as
 * long as it did. For each job it starts a process, which outlives it and lets the program go in
 * time.
 */
#ifndef DAEMON_INSPECT_TRACER_TRACER_H
#define DAEMON_INSPECT_TRACER_TRACER_H

#include "common/error.h"
#include "common/registry.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TRACER_NAME "tapline-tracer"

enum { TRACER_SOCKET = 0, TRACER_PIDFD = 1 };

struct tracer_target {
    pid_t pid;
    int pidfd;
    uint64_t max_stall_ms;
    bool is_exiting; /* so each millisecond delays its exit */
};

struct tracer_job {
    const char *name;
    /* In the tracer's process. The daemon's request waits on TRACER_SOCKET. */
    void (*run)(const struct tracer_target *target);
};

REGISTRY_DECLARE(tracer_jobs, struct tracer_job);

/* The daemon's side. */

struct tracer {
    pid_t pid; /* 0 if there is none */
    int socket;
};

int tracer_start(struct tracer *tracer, const struct tracer_job *job,
                 const struct tracer_target *target, const void *request, size_t size,
                 struct error *error);
/* Says that the daemon needs no more, and waits. False if the tracer died before it was done. */
bool tracer_finish(struct tracer *tracer);

/* The tracer's side. Each gives up once the daemon has gone, or has not run for `patience_ms`. */

_Noreturn void tracer_serve(const char *job);
bool tracer_send(const void *data, size_t size, uint64_t patience_ms);
/* For one byte from the daemon. */
bool tracer_await_word(uint64_t patience_ms);

#endif
