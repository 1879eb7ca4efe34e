/*
 * How the daemon asks an agent for what no hook would get round to. Only an agent that has a thread
 * of its own, as in Mono, serves requests. The daemon makes one at a time.
 */
#ifndef PROTOCOL_REQUESTS_H
#define PROTOCOL_REQUESTS_H

#include <limits.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

enum server_state { SERVER_ABSENT, SERVER_STARTING, SERVER_SERVING };

struct shared_requests {
    /* Written by the daemon. A rise asks the agent to obey the mode and send what it holds back. */
    alignas(64) _Atomic uint32_t asked;
    _Atomic uint32_t heapshots_asked;
    char heapshot_name[NAME_MAX + 1];

    /* Written by the agent. Each count catches up with the daemon's once the events are out. */
    _Atomic uint32_t answered;
    _Atomic uint32_t heapshots_answered;
    _Atomic uint32_t state; /* enum server_state */

    _Atomic uint32_t bell; /* the futex that the agent's thread sleeps on; either side rings it */
};

#endif
