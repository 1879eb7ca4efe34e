/* The signal that takes CPU samples. Whoever stops a thread with ptrace has to know it too. */
#ifndef COMMON_SAMPLE_SIGNAL_H
#define COMMON_SAMPLE_SIGNAL_H

enum {
    /*
     * The signal that glibc keeps for setuid. It does not let a program block, catch or wait for
     * it, and its own handler ignores what glibc did not send.
     */
    SAMPLING_SIGNAL = 33,
    SAMPLING_COOKIE = 0x7a911e5, /* the si_int of our signals */
};

#endif
