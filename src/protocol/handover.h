/*
 * How an agent that has lost its socket, as after closefrom, gets a full lane to the daemon. Each
 * side raises a count in the control page and wakes the other, so neither has to poll.
 */
#ifndef PROTOCOL_HANDOVER_H
#define PROTOCOL_HANDOVER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

struct shared_handover {
    alignas(64) _Atomic uint32_t offers; /* by the agent: a thread waits with a full lane */
    _Atomic uint32_t takes;              /* by the daemon: it has read the lanes since */
};

void handover_signal(_Atomic uint32_t *count);
/* Sleeps unless the count has moved on from `seen`. */
void handover_await(_Atomic uint32_t *count, uint32_t seen, uint64_t timeout_ns);

#endif
