/* This process's perf map, as far as the agent needs it: how it grows, and where the daemon finds
 * it. */
#ifndef AGENT_CORE_STACKS_OWN_PERF_MAP_H
#define AGENT_CORE_STACKS_OWN_PERF_MAP_H

#include "agent/core/agent.h"
#include "common/perf_map.h"

struct own_perf_map {
    uint64_t stale_bytes, bytes, tail;
};

/* Whether this thread should look at the file before it takes a stack. `now` is a tick. */
bool own_perf_map_is_due(uint64_t now);
/* One system call. Keeps errno. */
bool own_perf_map_has_changed(void);

/* The rest needs the definitions lock. */

/* Notes what an earlier program has left in the file: all of it, if `is_new_program`. */
void own_perf_map_start(bool is_new_program);
/* Tells the daemon of the file, once. Returns the id of the module for generated code, or 0. */
uint64_t own_perf_map_announce(void);
/* Calls `restart` if the file has been written anew, and then is as perf_map_read. */
void own_perf_map_follow(void (*restart)(void), perf_map_taker *take);
struct own_perf_map own_perf_map_state(void);

#endif
