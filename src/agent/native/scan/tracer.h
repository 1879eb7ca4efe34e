/*
 * Under Yama, a process may be traced only by its ancestors and by the one process that it names.
 * The agent names the daemon. If the program names another, that one keeps the place, except while
 * a thread holds still for a heapshot.
 */
#ifndef AGENT_NATIVE_SCAN_TRACER_H
#define AGENT_NATIVE_SCAN_TRACER_H

#include <stdint.h>

/* Makes the program's call of PR_SET_PTRACER. Returns 0, or -1 and sets errno. */
int tracer_set_own(uint64_t tracer);

/* The daemon's pid, or 0 if the agent is not to name it. */
uint64_t tracer_daemon(void);
void tracer_name(uint64_t pid);

void tracer_lend_to_daemon(void);
void tracer_take_back(void);

#endif
