/* What the daemon needs in order to start the timers of an agent that has no thread. */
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
};

#endif
