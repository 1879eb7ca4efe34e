/*
 * Finishes a system call that a tracer has interrupted: see common/ptrace/continuation_x86_64.h.
 *
 * The program may have made the call without libc, so this file is compiled to use no vector
 * register, and calls nothing outside itself. It changes nothing that would have to be put back
 * after a wait, because a signal's handler may jump out of one.
 */
#include "common/ptrace/continuation_x86_64.h"

#include "common/clock.h"
#include "common/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define NAP_NS NS_PER_MS

/* Why the last call ended. The assembly has these numbers too. */
enum cause { BY_ITSELF, BY_STOP, BY_HANDLER };

_Static_assert(offsetof(struct continuation, result) == 56 &&
                   offsetof(struct continuation, rip) == 120 && CONTINUATION_DEPTH == 368 &&
                   sizeof(struct continuation) + 128 <= CONTINUATION_DEPTH,
               "the assembly agrees with the record");

__asm__(".pushsection .text.continuation, \"ax\"\n"
        ".macro load_arguments at\n"
        "mov \\at(%rsp), %rdi\n"
        "mov \\at+8(%rsp), %rsi\n"
        "mov \\at+16(%rsp), %rdx\n"
        "mov \\at+24(%rsp), %r10\n"
        "mov \\at+32(%rsp), %r8\n"
        "mov \\at+40(%rsp), %r9\n"
        ".endm\n"
        ".globl continuation_code\n"
        ".hidden continuation_code\n"
        ".type continuation_code, @function\n"
        "continuation_code:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa_offset 368\n"
        ".cfi_offset %rip, 120 - 368\n"
        ".ascii \"" CONTINUATION_MARK "\"\n"
        "jmp 1f\n" /* the kernel goes back to here, unless a handler has run */
        "jmp 2f\n" /* LANDING */
        "0: syscall\n"
        "mov %rax, 56(%rsp)\n" /* WAITING */
        "mov $0, %esi\n"
        "jmp 3f\n"
        "1: mov $1, %esi\n"
        "jmp 3f\n"
        "2: mov $2, %esi\n"
        "3: mov %rsp, %rdi\n"
        "push %rbp\n"
        ".cfi_adjust_cfa_offset 8\n"
        ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "and $-16, %rsp\n"
        "cld\n"
        "call continuation_step\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 368\n"
        ".cfi_restore %rbp\n"
        "test %al, %al\n"
        "jz 4f\n"
        "mov (%rsp), %rax\n"
        "load_arguments 8\n"
        "jmp 0b\n"
        /* A system call leaves the flags in r11, and the address after it in rcx. */
        "4: mov 56(%rsp), %rax\n"
        "load_arguments 64\n"
        "mov 112(%rsp), %r11\n"
        "mov 120(%rsp), %rcx\n"
        "push %r11\n"
        ".cfi_adjust_cfa_offset 8\n"
        "popfq\n"
        ".cfi_adjust_cfa_offset -8\n"
        "lea 368(%rsp), %rsp\n"
        ".cfi_def_cfa_offset 0\n"
        ".cfi_register %rip, %rcx\n"
        "jmp *%rcx\n"
        ".cfi_endproc\n"
        ".size continuation_code, . - continuation_code\n"
        ".popsection");

/* Rises when a thread goes for what its poll has found, so that no other blocks behind it. */
static _Atomic uint32_t turns;

ALWAYS_INLINE long call_now(long number, const uint64_t arguments[6])
{
    register uint64_t fourth __asm__("r10") = arguments[3];
    register uint64_t fifth __asm__("r8") = arguments[4];
    register uint64_t sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

#define CALL(name, ...) call_now(SYS_##name, (const uint64_t[6]){__VA_ARGS__})

static uint64_t now_ns(void)
{
    struct timespec now = {0};
    CALL(clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t time_left(const struct continuation *call)
{
    if (call->timeout_ns == CONTINUATION_NEVER)
        return CONTINUATION_NEVER;
    uint64_t now = now_ns();
    uint64_t spent_ns = now > call->start_ns ? now - call->start_ns : 0;
    return call->timeout_ns - MIN(spent_ns, call->timeout_ns);
}

/* The value of an argument that points to a timeout. */
static uint64_t point_to(struct continuation *call, uint64_t left_ns)
{
    call->left = clock_timespec(left_ns);
    return left_ns == CONTINUATION_NEVER ? 0 : (uintptr_t)&call->left;
}

/* Like all that follow, returns whether the thread is to make the call in `next`. */
static bool finish(struct continuation *call, long result)
{
    call->result = call->done ? (long)call->done : result;
    return false;
}

static bool repeat(struct continuation *call)
{
    call->next_number = (uint32_t)call->number;
    for (size_t i = 0; i < ARRAY_SIZE(call->next); i++)
        call->next[i] = call->arguments[i];
    return true;
}

static bool repeat_with_time_left(struct continuation *call)
{
    uint64_t left_ns = time_left(call);
    uint64_t *timeout = &call->next[call->place];
    repeat(call);
    if (call->kind == CONTINUE_MILLISECONDS) {
        *timeout = (left_ns + NS_PER_MS - 1) / NS_PER_MS;
    } else if (call->kind == CONTINUE_URING) {
        call->next[1] = 0; /* they have been submitted */
        if (left_ns != CONTINUATION_NEVER) {
            call->uring.timeout = point_to(call, left_ns);
            *timeout = (uintptr_t)&call->uring;
        }
    } else {
        bool in_microseconds = call->kind == CONTINUE_TIMEVAL;
        uint64_t own = point_to(call, left_ns + (in_microseconds ? 999 : 0));
        call->left.tv_nsec /= in_microseconds ? 1000 : 1;
        if (call->counts_down)
            *(struct timespec *)*timeout = call->left;
        else
            *timeout = own;
    }
    return true;
}

static bool step_wait(struct continuation *call, enum cause cause)
{
    enum { AIO_EVENT_BYTES = 32 };
    bool is_cut = call->result == -EINTR;
    if (call->kind == CONTINUE_AIO && call->result > 0) {
        call->done += (uint64_t)call->result;
        is_cut = call->done < call->arguments[1];
    } else if (call->kind == CONTINUE_URING && call->result >= 0) {
        /* It tells how many it has submitted, or that there is some event, however it ended. */
        call->done += call->has_begun ? 0 : (uint64_t)call->result;
        is_cut = true;
    }
    call->has_begun = true;
    if (cause != BY_STOP || !is_cut)
        return finish(call, call->result);
    repeat_with_time_left(call);
    if (call->kind == CONTINUE_AIO) {
        call->next[1] -= call->done;
        call->next[2] -= call->done;
        call->next[3] += call->done * AIO_EVENT_BYTES;
    }
    return true;
}

static void read_option(const struct continuation *call, int name, void *value, socklen_t size)
{
    CALL(getsockopt, (uint64_t)call->fd, SOL_SOCKET, (uint64_t)name, (uintptr_t)value,
         (uintptr_t)&size);
}

static int int_option(const struct continuation *call, int name)
{
    int value = 0;
    read_option(call, name, &value, sizeof value);
    return value;
}

static int flags_of(const struct continuation *call)
{
    return call->place ? (int)call->arguments[call->place] : 0;
}

/* Sets `piece` to the rest of the buffer that has byte number `at`. Returns the size of all. */
static uint64_t find_piece(struct continuation *call, uint64_t at)
{
    const struct iovec *parts = &(struct iovec){(void *)call->arguments[1], call->arguments[2]};
    size_t count = 1;
    if (call->kind == CONTINUE_VECTOR) {
        parts = (const struct iovec *)call->arguments[1];
        count = (uint32_t)call->arguments[2];
    } else if (call->kind == CONTINUE_MESSAGE) {
        parts = ((const struct msghdr *)call->arguments[1])->msg_iov;
        count = ((const struct msghdr *)call->arguments[1])->msg_iovlen;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < count; size += parts[i++].iov_len) {
        if (at - size < parts[i].iov_len)
            call->piece = (struct iovec){(char *)parts[i].iov_base + (at - size),
                                         parts[i].iov_len - (at - size)};
    }
    return size;
}

/* Returns whether the call goes on after it has moved something. */
static bool examine_socket(struct continuation *call)
{
    struct timeval timeout = {0};
    read_option(call, call->sends ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, sizeof timeout);
    if ((timeout.tv_sec || timeout.tv_usec) && timeout.tv_sec < INT32_MAX)
        call->timeout_ns = (uint64_t)timeout.tv_sec * NS_PER_S + (uint64_t)timeout.tv_usec * 1000;
    bool is_stream = int_option(call, SO_TYPE) == SOCK_STREAM;
    /* These give each buffer or message the whole timeout. */
    call->renews_timeout = call->kind == CONTINUE_MESSAGES || call->kind == CONTINUE_SENDFILE ||
                           (call->sends && int_option(call, SO_DOMAIN) == AF_UNIX);
    call->can_try = call->kind <= CONTINUE_MESSAGE || call->kind == CONTINUE_CONNECT;
    if (call->kind == CONTINUE_MESSAGES)
        return call->sends ? !is_stream : !(flags_of(call) & MSG_WAITFORONE);
    if (call->sends || !is_stream || !(flags_of(call) & MSG_WAITALL))
        return call->sends && is_stream;
    /* The first piece overwrites the size of the room for control messages. */
    call->can_try =
        !(flags_of(call) & MSG_PEEK) && !(call->kind == CONTINUE_MESSAGE &&
                                          ((const struct msghdr *)call->arguments[1])->msg_control);
    return call->can_try;
}

static void examine(struct continuation *call)
{
    bool goes_on = !call->is_socket || examine_socket(call);
    if (!goes_on || (!call->never_waits && CALL(fcntl, (uint64_t)call->fd, F_GETFL) & O_NONBLOCK))
        call->goal = 0;
    else if (call->kind <= CONTINUE_MESSAGE)
        call->goal = MIN(call->goal, find_piece(call, 0));
}

/* Adds what a call has moved. False if that is all. */
static bool count(struct continuation *call, long result, bool may_go_on)
{
    if (result <= 0)
        return finish(call, result);
    call->done += (uint64_t)result;
    if (call->renews_timeout && call->has_begun)
        call->start_ns = now_ns();
    return (may_go_on && call->done < call->goal) || finish(call, result);
}

/*
 * A handler that ran between two naps would not end the call, so signals come only within them.
 * One that jumps out has the mask that it would have had alone.
 */
static void block_between_polls(struct continuation *call)
{
    uint64_t blocked = ~(UINT64_C(1) << (SIGSYS - 1) | UINT64_C(1) << (SIGSEGV - 1) |
                         UINT64_C(1) << (__SIGRTMIN - 1) | UINT64_C(1) << __SIGRTMIN);
    call->has_blocked_signals = CALL(rt_sigprocmask, SIG_BLOCK, (uintptr_t)&blocked,
                                     (uintptr_t)&call->signals, sizeof blocked) == 0;
}

static bool poll_for(struct continuation *call, bool only_naps)
{
    if (only_naps && call->can_try && !call->has_blocked_signals)
        block_between_polls(call);
    uint64_t left_ns = time_left(call);
    call->turn = atomic_load(&turns);
    call->watched = (struct pollfd){call->fd, call->sends ? POLLOUT : POLLIN, 0};
    call->next_number = SYS_ppoll;
    call->next[0] = (uintptr_t)&call->watched;
    call->next[1] = !only_naps;
    call->next[2] = point_to(call, only_naps ? MIN(left_ns, NAP_NS) : left_ns);
    call->next[3] = call->has_blocked_signals ? (uintptr_t)&call->signals : 0;
    call->next[4] = sizeof call->signals;
    return true;
}

static long try_connect(struct continuation *call)
{
    uint64_t flags = (uint64_t)CALL(fcntl, (uint64_t)call->fd, F_GETFL);
    CALL(fcntl, (uint64_t)call->fd, F_SETFL, flags | O_NONBLOCK);
    long result = call_now(call->number, call->arguments);
    CALL(fcntl, (uint64_t)call->fd, F_SETFL, flags);
    return result == -EALREADY || result == -EINPROGRESS ? -EAGAIN : result;
}

/* Does not wait. */
static long try_socket(struct continuation *call)
{
    if (call->kind == CONTINUE_CONNECT)
        return try_connect(call);
    uint64_t flags = (uint32_t)flags_of(call) | MSG_DONTWAIT;
    if (call->place && !call->done) {
        repeat(call);
        call->next[call->place] = flags;
        return call_now(call->number, call->next);
    }
    find_piece(call, call->done);
    struct msghdr message = {.msg_iov = &call->piece, .msg_iovlen = 1};
    if (call->kind == CONTINUE_VECTOR && !call->done) {
        message.msg_iov = (struct iovec *)call->arguments[1];
        message.msg_iovlen = (uint32_t)call->arguments[2];
    }
    if (call->sends && call->done)
        flags = (flags & ~(uint64_t)MSG_FASTOPEN) | MSG_NOSIGNAL;
    return call_now(call->sends ? SYS_sendmsg : SYS_recvmsg,
                    (const uint64_t[6]){(uint64_t)call->fd, (uintptr_t)&message, flags});
}

static bool repeat_for_rest(struct continuation *call)
{
    repeat(call);
    if (call->kind == CONTINUE_MESSAGES) {
        call->next[1] += call->done * sizeof(struct mmsghdr);
        call->next[2] -= call->done;
    } else if (call->kind == CONTINUE_SENDFILE) {
        call->next[3] = call->goal - call->done;
    } else if (call->kind == CONTINUE_COPY) {
        call->next[4] = call->goal - call->done;
    } else if (call->kind == CONTINUE_RANDOM) {
        call->next[0] += call->done;
        call->next[1] = call->goal - call->done;
    } else if (call->done) {
        find_piece(call, call->done);
        call->piece.iov_len = MIN(call->piece.iov_len, call->goal - call->done);
        bool is_vector = call->kind == CONTINUE_VECTOR;
        call->next[1] = is_vector ? (uintptr_t)&call->piece : (uintptr_t)call->piece.iov_base;
        call->next[2] = is_vector ? 1 : call->piece.iov_len;
    }
    return true;
}

static bool time_out(struct continuation *call)
{
    bool is_connecting = call->kind == CONTINUE_CONNECT && int_option(call, SO_DOMAIN) != AF_UNIX;
    return finish(call, call->is_terminal ? 0 : is_connecting ? -EINPROGRESS : -EAGAIN);
}

static bool after_poll(struct continuation *call)
{
    bool is_ready = call->result > 0;
    bool is_over = !time_left(call);
    if (!is_ready && !is_over)
        return poll_for(call, false);
    /* The kernel keeps a socket's error for the next call. */
    if (call->is_socket && call->done && call->watched.revents & (call->sends ? POLLHUP : POLLERR))
        return finish(call, 0);
    if (call->can_try) {
        long result = try_socket(call);
        if (result != -EAGAIN && !count(call, result, true))
            return false;
        /* Some sockets always seem ready, such as a Unix one that is not connected. */
        return time_left(call) ? poll_for(call, result == -EAGAIN) : time_out(call);
    }
    if (is_ready && (call->sends || atomic_fetch_add(&turns, 1) == call->turn))
        return repeat_for_rest(call);
    return is_over ? time_out(call) : poll_for(call, true);
}

/* Which handler has run is not known. A program with one that does not restart expects EINTR. */
static bool all_handlers_restart(void)
{
    uint64_t ignored = 0;
    CALL(rt_sigprocmask, SIG_BLOCK, 0, (uintptr_t)&ignored, sizeof ignored);
    ignored |= 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGILL - 1) | 1 << (SIGFPE - 1) |
               1 << (SIGABRT - 1);
    for (uint64_t number = 1; number < NSIG; number++, ignored >>= 1) {
        struct {
            uintptr_t handler, flags, restorer, mask;
        } action = {0};
        CALL(rt_sigaction, number, 0, (uintptr_t)&action, sizeof action.mask);
        if (!(ignored & 1) && action.handler > (uintptr_t)SIG_IGN && !(action.flags & SA_RESTART))
            return false;
    }
    return true;
}

static bool after_handler(struct continuation *call)
{
    enum { SYSCALL_LENGTH = 2 };
    if (!call->is_terminal || call->done || !all_handlers_restart())
        return finish(call, -EINTR);
    call->rip -= SYSCALL_LENGTH;
    return finish(call, call->number);
}

/* Whether a call that has moved something may have been cut short, or was only for one buffer. */
static bool may_have_more(const struct continuation *call, enum cause cause)
{
    if (call->kind == CONTINUE_MESSAGES && !call->sends && cause == BY_STOP &&
        call->done + (uint64_t)call->result < call->goal) {
        /* Linux may leave the interruption as the socket's error, which the program must not get.
         */
        int_option(call, SO_ERROR);
        const struct timespec *left = (const struct timespec *)call->arguments[4];
        return !left || left->tv_sec || left->tv_nsec;
    }
    return cause != BY_ITSELF ||
           (call->kind == CONTINUE_VECTOR && (uint64_t)call->result == call->piece.iov_len);
}

static bool step_transfer(struct continuation *call, enum cause cause)
{
    bool has_polled = call->next_number == SYS_ppoll;
    bool is_cut = call->result == -EINTR;
    if (!call->has_begun)
        examine(call);
    if (!has_polled && !is_cut && !count(call, call->result, may_have_more(call, cause)))
        return false;
    call->has_begun = true;
    if (cause == BY_HANDLER || (cause == BY_ITSELF && is_cut))
        return after_handler(call);
    if (call->never_waits)
        return repeat_for_rest(call);
    if (!has_polled || is_cut)
        return poll_for(call, false);
    return call->result < 0 ? finish(call, call->result) : after_poll(call);
}

__attribute__((used)) static bool continuation_step(struct continuation *call, enum cause cause)
{
    bool goes_on =
        call->kind <= CONTINUE_URING ? step_wait(call, cause) : step_transfer(call, cause);
    if (!goes_on && call->has_blocked_signals)
        CALL(rt_sigprocmask, SIG_SETMASK, (uintptr_t)&call->signals, 0, sizeof call->signals);
    return goes_on;
}
