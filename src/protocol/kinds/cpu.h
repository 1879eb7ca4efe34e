/*
 * Events of CPU sampling. Numbers 64-67.
 *
 * CPU_SAMPLE says that its thread ran for COUNT periods, at least 1, and was then at STACK. That is
 * all that a source must send; without CPU_SETTINGS, the samples have no length in time.
 *
 * In wall-clock mode the daemon adds the periods that threads spent off the processor. It cannot
 * give out stack ids, so the text of CPU_BLOCKED is the stack itself: a location_key for each
 * frame, innermost first, as 8 bytes with the lowest first.
 */
#ifndef PROTOCOL_KINDS_CPU_H
#define PROTOCOL_KINDS_CPU_H

/* clang-format off */
#define CPU_KINDS(X)                                                                               \
    X(CPU_SAMPLE,   64, "cpu_sample",   CLASS_CPU, 2, 0, 0)                                        \
    X(CPU_SETTINGS, 65, "cpu_settings", 0,         2, 0, KIND_CONTEXT)                             \
    X(CPU_BLOCKED,  66, "cpu_blocked",  CLASS_CPU, 2, 0, KIND_TEXT)                                \
    X(CPU_PREEMPTED, 67, "cpu_preempted", CLASS_CPU, 2, 0, 0)
/* clang-format on */

enum { CPU_SAMPLE_STACK, CPU_SAMPLE_COUNT };
enum { CPU_SETTINGS_PERIOD_NS, CPU_SETTINGS_WALL };
/* Of CPU_BLOCKED, and of CPU_PREEMPTED, which counts where the thread was last seen running. */
enum { CPU_OFF_THREAD, CPU_OFF_COUNT };

#endif
