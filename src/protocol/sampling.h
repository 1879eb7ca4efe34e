/*
 * How the daemon starts the timers of an agent that has no thread: it sends the sampling signal
 * once, to a thread that it will not disturb, and the handler then obeys the mode.
 */
#ifndef PROTOCOL_SAMPLING_H
#define PROTOCOL_SAMPLING_H

#include "common/sample_signal.h"

#include <stdatomic.h>
#include <stdint.h>

enum { SAMPLING_DEFAULT_HZ = 100, SAMPLING_MAX_HZ = 10000 };

enum sampling_state {
    SAMPLING_ABSENT, /* there is no handler, so the signal would kill the program */
    SAMPLING_READY,
    SAMPLING_RUNNING,
};

struct shared_sampling {
    _Atomic uint32_t state; /* written by the agent */
    /* Set by the daemon around its check of `execs_pending` and its signal. exec waits for it. */
    _Atomic uint32_t ringing;
};

#endif
