/*
 * When a thread fell asleep. The scheduler notes when it last ran, on a clock of that processor
 * which omits time stolen by a hypervisor and, on some kernels, time in interrupts. So the answer
 * can be late by that much, and is never early.
 */
#ifndef COMMON_PROCFS_SLEEP_H
#define COMMON_PROCFS_SLEEP_H

#include <stdint.h>
#include <sys/types.h>

struct sleep {
    uint64_t start_ns; /* monotonic; 0 if not known, as on a kernel without CONFIG_SCHED_DEBUG */
    uint64_t number;   /* how often the thread has slept or stopped, with this time */
};

/* May move the calling thread to another processor for a moment. */
struct sleep sleep_read(pid_t tid);
uint64_t sleep_read_number(pid_t tid);

#endif
