/*
 * A stop makes some system calls fail, return a short count, or forget how long they have waited.
 * The tracer then sends the thread to code in the agent, which finishes the call and returns to
 * the program with every register as the call would have left it. That code needs no session and no
 * tracer, and keeps all its state in this record, which lies below the thread's red zone.
 */
#ifndef COMMON_PTRACE_CONTINUATION_X86_64_H
#define COMMON_PTRACE_CONTINUATION_X86_64_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>
#include <time.h>

/* The code begins with this text. Change it with the record, since any version may be loaded. */
#define CONTINUATION_MARK "tapline:resume:3"
#define CONTINUATION_NEVER UINT64_MAX

enum {
    /* Offsets in the code. A tracer puts the thread at LANDING, as if in a call to be restarted. */
    CONTINUATION_LANDING = sizeof CONTINUATION_MARK - 1 + 2,
    CONTINUATION_WAITING = CONTINUATION_LANDING + 4, /* after the instruction in which it waits */
    /* From the record, where the stack pointer is at both places, to the program's. */
    CONTINUATION_DEPTH = 368,
    CONTINUATION_STACK_BYTES = 384, /* that the code may use below the record */
};

enum continuation_kind {
    /* The timeout is an argument. */
    CONTINUE_MILLISECONDS,
    CONTINUE_TIMESPEC,
    CONTINUE_TIMEVAL,
    CONTINUE_AIO,
    CONTINUE_URING,
    /* The timeout belongs to the descriptor. */
    CONTINUE_BUFFER,
    CONTINUE_VECTOR,
    CONTINUE_MESSAGE,
    CONTINUE_MESSAGES,
    CONTINUE_SENDFILE,
    CONTINUE_SINGLE, /* such as accept */
    CONTINUE_CONNECT,
    /* These only work, and have no timeout. */
    CONTINUE_COPY,
    CONTINUE_RANDOM,
};

/* As io_uring_enter takes it with IORING_ENTER_EXT_ARG. */
struct continuation_uring {
    uint64_t signals[2];
    uint64_t timeout;
};

struct continuation {
    /* The agent's assembly knows the places of these. */
    uint64_t next_number, next[6];     /* the call that the thread waits in */
    int64_t result;                    /* of the last call; -EINTR if a stop left it with nothing */
    uint64_t arguments[6], flags, rip; /* the program's */

    uint64_t start_ns;   /* on the program's monotonic clock */
    uint64_t timeout_ns; /* or CONTINUATION_NEVER. The agent asks a socket for it */
    uint64_t done, goal; /* in the unit of the call's result */
    int32_t number, fd;
    uint8_t kind;
    uint8_t place;    /* which argument has the timeout, or a socket call's flags; 0 if none */
    bool counts_down; /* the kernel writes the time left to the program's own variable */
    bool sends, is_socket, is_terminal;
    bool never_waits; /* it was cut short at its work, as in a long read of /dev/zero */
    bool has_begun, can_try, renews_timeout, has_blocked_signals;
    uint32_t turn;

    /* What `next` points to. */
    struct timespec left;
    uint64_t signals; /* the program's mask, if `has_blocked_signals` */
    union {
        struct continuation_uring uring;
        struct {
            struct pollfd watched;
            struct iovec piece;
        };
    };
};

#endif
