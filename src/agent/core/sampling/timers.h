/*
 * A timer on each thread's own CPU time. The kernel sends its signal as the thread returns to user
 * code, so it interrupts no system call. All need the definitions lock.
 */
#ifndef AGENT_CORE_SAMPLING_TIMERS_H
#define AGENT_CORE_SAMPLING_TIMERS_H

#include <stdint.h>

/* Replaces the timer of any earlier thread that had this one's id. */
void timers_add_own(uint64_t period_ns);
/* Gives a timer to each thread that has none, and deletes those of threads that have ended. */
void timers_cover_all(uint64_t period_ns);
void timers_delete_all(void);
/* When the program has been refused a timer: deletes all, and makes no more. */
void timers_give_way(void);
/* Of threads that do not add themselves. Once, and with or without the lock. */
void timers_warn_of_late_threads(void);

#endif
