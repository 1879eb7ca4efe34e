/*
 * Only its death frees the threads of a tracer that is stopped or frozen. So a tracer has a timer
 * that sends it SIGKILL, which one of its threads keeps putting off. One for each process.
 */
#ifndef COMMON_PTRACE_WATCHDOG_H
#define COMMON_PTRACE_WATCHDOG_H

#include <stdint.h>

/* Allows at least a second, since a tracer on a busy machine may not run for a while. */
void watchdog_start(uint64_t patience_ms);
void watchdog_stop(void);

#endif
