/* The signal that takes CPU samples. Whoever stops a thread with ptrace has to know it too. */
#ifndef COMMON_SAMPLE_SIGNAL_H
#define COMMON_SAMPLE_SIGNAL_H

#include "common/glibc/threads.h"

enum {
    SAMPLING_SIGNAL = GLIBC_SETXID_SIGNAL, /* no program can use it */
    SAMPLING_COOKIE = 0x7a911e5,           /* the si_int of our signals */
};

#endif
