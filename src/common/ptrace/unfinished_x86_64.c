#include "common/ptrace/unfinished_x86_64.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/macros.h"
#include "common/pidfd.h"
#include "common/procfs/status.h"
#include "common/ptrace/continuation_x86_64.h"
#include "common/ptrace/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

enum { URING_GETEVENTS = 1, URING_EXT_ARG = 8, URING_ABS_TIMER = 32, URING_EXT_ARG_REG = 64 };
enum { MODEM_MAJOR = 166, USB_SERIAL_MAJOR = 188, PTMX_MINOR = 2 };
enum { ZERO_MINOR = 5, FULL_MINOR = 7, RANDOM_MINOR = 8, URANDOM_MINOR = 9 };
enum { MAX_BYTES_IN_A_CALL = 0x7ffff000 };

static const struct row {
    int32_t number;
    uint8_t kind, place;
    bool sends, counts_down;
} rows[] = {
    {SYS_epoll_wait, CONTINUE_MILLISECONDS, .place = 3},
    {SYS_epoll_pwait, CONTINUE_MILLISECONDS, .place = 3},
    {SYS_epoll_pwait2, CONTINUE_TIMESPEC, .place = 3},
    {SYS_rt_sigtimedwait, CONTINUE_TIMESPEC, .place = 2},
    {SYS_semtimedop, CONTINUE_TIMESPEC, .place = 3},
    /* The kernel would resume these, but not count the time for which the thread was stopped. */
    {SYS_ppoll, CONTINUE_TIMESPEC, .place = 2, .counts_down = true},
    {SYS_pselect6, CONTINUE_TIMESPEC, .place = 4, .counts_down = true},
    {SYS_select, CONTINUE_TIMEVAL, .place = 4, .counts_down = true},
    {SYS_io_getevents, CONTINUE_AIO, .place = 4},
    {SYS_io_pgetevents, CONTINUE_AIO, .place = 4},
    {SYS_io_uring_enter, CONTINUE_URING, .place = 4},
    {SYS_read, CONTINUE_BUFFER, .sends = false},
    {SYS_write, CONTINUE_BUFFER, .sends = true},
    {SYS_pread64, CONTINUE_BUFFER, .sends = false},
    {SYS_recvfrom, CONTINUE_BUFFER, .place = 3},
    {SYS_sendto, CONTINUE_BUFFER, .place = 3, .sends = true},
    {SYS_readv, CONTINUE_VECTOR, .sends = false},
    {SYS_writev, CONTINUE_VECTOR, .sends = true},
    {SYS_preadv, CONTINUE_VECTOR, .sends = false},
    {SYS_preadv2, CONTINUE_VECTOR, .sends = false},
    {SYS_pwritev2, CONTINUE_VECTOR, .sends = true},
    {SYS_recvmsg, CONTINUE_MESSAGE, .place = 2},
    {SYS_sendmsg, CONTINUE_MESSAGE, .place = 2, .sends = true},
    {SYS_recvmmsg, CONTINUE_MESSAGES, .place = 3},
    {SYS_sendmmsg, CONTINUE_MESSAGES, .place = 3, .sends = true},
    {SYS_sendfile, CONTINUE_SENDFILE, .sends = true},
    {SYS_splice, CONTINUE_SINGLE, .sends = false},
    {SYS_accept, CONTINUE_SINGLE, .sends = false},
    {SYS_accept4, CONTINUE_SINGLE, .sends = false},
    {SYS_connect, CONTINUE_CONNECT, .sends = true},
    {SYS_copy_file_range, CONTINUE_COPY, .sends = true},
    {SYS_getrandom, CONTINUE_RANDOM, .sends = false},
};

static const struct row *row_of(int64_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (rows[i].number == number)
            return &rows[i];
    }
    return NULL;
}

uint64_t unfinished_find_code(pid_t pid, const struct array *mappings)
{
    /* Whether it was preloaded or attached. */
    const struct remote_mapping *agent = remote_code_named(mappings, "libtapline-a");
    return agent ? remote_search(pid, agent, CONTINUATION_MARK, strlen(CONTINUATION_MARK)) : 0;
}

static struct stat file_of(pid_t tid, int fd)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    struct stat file;
    return stat(path, &file) == 0 ? file : (struct stat){0};
}

static bool is_pseudo_terminal(const struct stat *file)
{
    return major(file->st_rdev) - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static bool is_terminal(const struct stat *file)
{
    unsigned driver = major(file->st_rdev);
    return S_ISCHR(file->st_mode) &&
           (is_pseudo_terminal(file) || driver == TTY_MAJOR || driver == TTYAUX_MAJOR ||
            driver == MODEM_MAJOR || driver == USB_SERIAL_MAJOR);
}

static bool is_code(pid_t tid, uint64_t address)
{
    char found[sizeof CONTINUATION_MARK - 1];
    return remote_read(tid, address, found, sizeof found) &&
           memcmp(found, CONTINUATION_MARK, sizeof found) == 0;
}

void unfinished_look_through(pid_t tid, struct task_stop *stop)
{
    struct continuation call;
    if (!row_of(stop->call) || !is_code(tid, stop->pc - CONTINUATION_WAITING) ||
        !remote_read(tid, stop->sp, &call, sizeof call))
        return;
    *stop = (struct task_stop){call.number, .sp = stop->sp + CONTINUATION_DEPTH, .pc = call.rip};
    memcpy(stop->arguments, call.arguments, sizeof call.arguments);
}

bool unfinished_may_be_timed(pid_t tid, const struct task_stop *stop)
{
    const struct row *row = row_of(stop->call);
    if (!row || is_code(tid, stop->pc - CONTINUATION_WAITING))
        return false;
    if (row->kind == CONTINUE_MILLISECONDS)
        return (int)stop->arguments[row->place] > 0;
    if (row->kind <= CONTINUE_URING)
        return stop->arguments[row->place];
    if (row->kind >= CONTINUE_COPY)
        return false;
    struct stat file = file_of(tid, (int)stop->arguments[0]);
    return S_ISSOCK(file.st_mode) || is_terminal(&file) || row->number == SYS_splice ||
           row->number == SYS_sendfile;
}

static bool read_timeout(pid_t tid, uint64_t address, struct continuation *call)
{
    struct timespec time;
    if (!address || !remote_read(tid, address, &time, sizeof time) ||
        (uint64_t)time.tv_sec > INT32_MAX)
        return false;
    call->timeout_ns = (uint64_t)time.tv_sec * NS_PER_S +
                       (uint64_t)time.tv_nsec * (call->kind == CONTINUE_TIMEVAL ? 1000 : 1);
    call->counts_down = call->counts_down && remote_write(tid, address, &time, sizeof time);
    return true;
}

static bool describe_uring(pid_t tid, struct continuation *call)
{
    uint32_t flags = (uint32_t)call->arguments[3];
    if (!(flags & URING_GETEVENTS) || !(uint32_t)call->arguments[2])
        return false;
    bool is_timed =
        (flags & (URING_EXT_ARG | URING_ABS_TIMER | URING_EXT_ARG_REG)) == URING_EXT_ARG &&
        remote_read(tid, call->arguments[call->place], &call->uring, sizeof call->uring) &&
        read_timeout(tid, call->uring.timeout, call);
    /* It waits only if it could submit all. */
    return call->result == (uint32_t)call->arguments[1] || (call->result == -EINTR && is_timed);
}

static bool describe_wait(pid_t tid, struct continuation *call)
{
    uint64_t timeout = call->arguments[call->place];
    if (call->kind == CONTINUE_URING)
        return describe_uring(tid, call);
    if (call->kind == CONTINUE_AIO && call->result > 0) {
        read_timeout(tid, timeout, call);
        return (uint64_t)call->result < call->arguments[1];
    }
    if (call->kind != CONTINUE_MILLISECONDS)
        return call->result == -EINTR && read_timeout(tid, timeout, call);
    call->timeout_ns = (uint32_t)timeout * NS_PER_MS;
    return call->result == -EINTR && (int)timeout > 0;
}

/* To open any other terminal anew could change its state. */
static bool read_terminal(pid_t tid, int fd, const struct stat *file, struct termios *out)
{
    int process = pidfd_for((pid_t)status_read_number(tid, "Tgid"), 0);
    int copy = pidfd_copy_descriptor(process, fd);
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (copy < 0 && is_pseudo_terminal(file))
        copy = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    bool is_known = tcgetattr(copy, out) == 0;
    io_close(&copy);
    io_close(&process);
    return is_known;
}

static bool describe_terminal_read(pid_t tid, const struct stat *file, struct continuation *call)
{
    struct termios mode;
    /* A master would give its slave's settings. */
    if (file->st_rdev == makedev(TTYAUX_MAJOR, PTMX_MINOR) ||
        !read_terminal(tid, call->fd, file, &mode) || mode.c_lflag & ICANON)
        return false;
    call->goal = mode.c_cc[VMIN];
    call->renews_timeout = true;
    if (mode.c_cc[VTIME])
        call->timeout_ns = mode.c_cc[VTIME] * NS_PER_S / 10;
    /* With VMIN, the timer starts only at the first byte. */
    return call->result > 0 ? (uint64_t)call->result < call->goal : !call->goal && mode.c_cc[VTIME];
}

/* The agent looks closer: at the socket's type and timeout, and at the size of vectors. */
static bool may_be_short(const struct continuation *call)
{
    int flags = call->place ? (int)call->arguments[call->place] : 0;
    bool has_flags = call->number == SYS_pwritev2 && (int)call->arguments[5];
    uint64_t size = call->kind == CONTINUE_BUFFER ? call->arguments[2] : call->goal;
    return (uint64_t)call->result < size && !(flags & MSG_DONTWAIT) && !has_flags &&
           (call->sends || call->never_waits || flags & MSG_WAITALL ||
            call->kind == CONTINUE_MESSAGES);
}

/* Whether the call moves all that it is asked to, unless a signal is pending. */
static bool never_waits(const struct continuation *call, const struct stat *file)
{
    unsigned device = minor(file->st_rdev);
    if (call->kind <= CONTINUE_VECTOR)
        return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEM_MAJOR &&
               (device == ZERO_MINOR || device == FULL_MINOR || device == RANDOM_MINOR ||
                device == URANDOM_MINOR);
    return call->kind >= CONTINUE_COPY ||
           (call->kind == CONTINUE_SENDFILE && S_ISREG(file->st_mode));
}

static uint64_t goal_of(const struct continuation *call)
{
    switch (call->kind) {
    case CONTINUE_MESSAGES:
        return (uint32_t)call->arguments[2];
    case CONTINUE_SENDFILE:
        return call->arguments[3];
    case CONTINUE_COPY:
        return call->arguments[4];
    case CONTINUE_RANDOM:
        return call->arguments[1];
    default:
        return call->kind <= CONTINUE_MESSAGE ? UINT64_MAX : 0;
    }
}

/* `raw` is the kernel's own result. */
static bool describe_transfer(pid_t tid, int64_t raw, struct continuation *call)
{
    if (call->result <= 0 && call->result != -EINTR)
        return false;
    call->fd = call->kind >= CONTINUE_COPY ? -1 : (int)call->arguments[0];
    struct stat file = file_of(tid, call->fd);
    if (call->number == SYS_splice && !S_ISSOCK(file.st_mode)) {
        file = file_of(tid, call->fd = (int)call->arguments[2]);
        call->sends = true;
    }
    if (call->number == SYS_sendfile && S_ISFIFO(file.st_mode)) {
        file = file_of(tid, call->fd = (int)call->arguments[1]);
        call->kind = CONTINUE_SINGLE;
        call->sends = false;
    }
    call->is_socket = S_ISSOCK(file.st_mode);
    call->is_terminal = is_terminal(&file) && call->kind <= CONTINUE_VECTOR;
    call->never_waits = never_waits(call, &file);
    call->goal = MIN(goal_of(call), MAX_BYTES_IN_A_CALL);
    if (call->is_terminal && !call->sends)
        return describe_terminal_read(tid, &file, call);
    /* A socket without a timeout has the call restarted. */
    if (call->result < 0)
        return call->is_socket && (raw == -EINTR || raw == -RESTART_NO_HANDLER);
    return may_be_short(call) && (call->is_socket || call->is_terminal || call->never_waits ||
                                  (S_ISFIFO(file.st_mode) && call->kind <= CONTINUE_VECTOR));
}

static int64_t result_of(const struct tracee *tracee)
{
    return tracee_is_blocked(tracee) ? -EINTR : (int64_t)tracee->registers.rax;
}

static bool describe(const struct tracee *tracee, struct continuation *call)
{
    const struct user_regs_struct *at = &tracee->registers;
    const struct row *row = row_of((int64_t)at->orig_rax);
    /* The instruction leaves the address after it in rcx. A handler about to run has another rip.
     */
    if (!row || at->rip != at->rcx)
        return false;
    *call = (struct continuation){.result = result_of(tracee),
                                  .arguments = {at->rdi, at->rsi, at->rdx, at->r10, at->r8, at->r9},
                                  .flags = at->eflags,
                                  .rip = at->rip,
                                  .timeout_ns = CONTINUATION_NEVER,
                                  .number = row->number,
                                  .kind = row->kind,
                                  .place = row->place,
                                  .counts_down = row->counts_down && tracee_is_blocked(tracee),
                                  .sends = row->sends};
    return row->kind <= CONTINUE_URING ? describe_wait(tracee->tid, call)
                                       : describe_transfer(tracee->tid, (int64_t)at->rax, call);
}

bool unfinished_is_in_call(const struct tracee *tracee)
{
    return describe(tracee, &(struct continuation){0});
}

/* What its time namespace adds to the monotonic clock. */
static uint64_t clock_offset_ns(pid_t tid)
{
    char path[48];
    char text[128];
    snprintf(path, sizeof path, "/proc/%d/timens_offsets", tid);
    if (io_read_text(path, text, sizeof text) <= 0)
        return 0;
    char *rest = text + strcspn(text, " ");
    uint64_t seconds = (uint64_t)strtoll(rest, &rest, 10);
    return seconds * NS_PER_S + strtoull(rest, NULL, 10);
}

static void land(struct tracee *tracee, uint64_t record, const struct continuation *call)
{
    struct user_regs_struct *program = &tracee->registers;
    program->orig_rax = (uint32_t)call->number;
    program->rax = (uint64_t)-RESTART_NO_HANDLER;
    program->rdi = call->arguments[0];
    program->rsi = call->arguments[1];
    program->rdx = call->arguments[2];
    program->r10 = call->arguments[3];
    program->r8 = call->arguments[4];
    program->r9 = call->arguments[5];
    program->rip = program->rcx = call->rip;
    program->rsp = record + CONTINUATION_DEPTH;
    tracee->resumption = *program;
    tracee->resumption.rip = tracee->resumption.rcx = tracee->continuation + CONTINUATION_LANDING;
    tracee->resumption.rsp = record;
}

static bool land_again(struct tracee *tracee, bool was_waiting)
{
    uint64_t record = tracee->registers.rsp;
    struct continuation call;
    if (!remote_read(tracee->tid, record, &call, sizeof call))
        return false;
    call.result = was_waiting ? result_of(tracee) : call.result;
    if (!remote_write(tracee->tid, record, &call, sizeof call))
        return false;
    land(tracee, record, &call);
    return true;
}

bool unfinished_hand_over(struct tracee *tracee)
{
    if (!tracee->continuation)
        return false;
    uint64_t offset = tracee->registers.rip - tracee->continuation;
    if (offset == CONTINUATION_WAITING ||
        (offset == CONTINUATION_LANDING && tracee_is_blocked(tracee)))
        return land_again(tracee, offset == CONTINUATION_WAITING);
    struct {
        uint8_t stack[CONTINUATION_STACK_BYTES]; /* written to see that there is room */
        struct continuation call;
    } frame = {0};
    /* The process may have run another program since the code was found. */
    if (!describe(tracee, &frame.call) || !is_code(tracee->tid, tracee->continuation))
        return false;
    frame.call.start_ns = (frame.call.counts_down ? tracee->stopped_ns : tracee->sleep.start_ns) +
                          clock_offset_ns(tracee->tid) - clock_offset_ns(getpid());
    uint64_t record = tracee->registers.rsp - CONTINUATION_DEPTH;
    if (!remote_write(tracee->tid, record - sizeof frame.stack, &frame, sizeof frame))
        return false;
    land(tracee, record, &frame.call);
    return true;
}
