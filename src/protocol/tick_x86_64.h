/* The time stamp counter, which orders events across threads. */
#ifndef PROTOCOL_TICK_X86_64_H
#define PROTOCOL_TICK_X86_64_H

#include <stdint.h>

/* Without the fence the counter may be read before earlier loads, and events change places. */
static inline uint64_t tick_read(void)
{
    uint32_t low;
    uint32_t high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* Cheaper, for measuring time rather than for ordering events. */
static inline uint64_t tick_read_loosely(void)
{
    return __builtin_ia32_rdtsc();
}

/* Zero, but not known before `tick` is: a load that adds it to its address follows the tick. */
static inline uint64_t tick_dependency(uint64_t tick)
{
    __asm__("and $0, %0" : "+r"(tick) : : "cc");
    return tick;
}

#endif
