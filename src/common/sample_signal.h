/* The signal that takes CPU samples. Whoever stops a thread with ptrace has to know it too. */
#ifndef COMMON_SAMPLE_SIGNAL_H
#define COMMON_SAMPLE_SIGNAL_H

#include "common/glibc/threads.h"

enum {
    SAMPLING_SIGNAL = GLIBC_SETXID_SIGNAL, /* no program can use it */
    SAMPLING_COOKIE = 0x7a911e5,           /* the si_int of our signals */
    SAMPLING_NOTE_RESUMABLE = 1 << 29,     /* restart_syscall would go on with the call */
};

/*
 * A handler cannot see which system call it has interrupted. So a tracer that wakes a thread leaves
 * the number in a register that the call, once it is made again, overwrites.
 */
static inline uint64_t sampling_make_note(uint64_t number, uint32_t flags)
{
    return (uint64_t)SAMPLING_COOKIE << 32 | number | flags;
}

static inline bool sampling_read_note(uint64_t note, uint32_t *number)
{
    *number = (uint32_t)note;
    return note >> 32 == SAMPLING_COOKIE;
}

#endif
