/* The threads of a session. So that memory stays bounded, late ones share the last row. */
#ifndef DECODE_PROFILE_THREADS_H
#define DECODE_PROFILE_THREADS_H

#include "decode/profile/profile.h"

enum { THREADS_OTHERS = 1024 };

struct thread_row {
    uint64_t tid, name, ended;
};

struct threads {
    struct array rows; /* by threads_row; row 0 stands for no thread */
};

extern const struct part threads_part;

static inline uint32_t threads_row(uint64_t thread_id)
{
    return thread_id < THREADS_OTHERS ? (uint32_t)thread_id : THREADS_OTHERS;
}

#endif
