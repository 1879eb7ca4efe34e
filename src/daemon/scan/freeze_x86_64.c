#include "daemon/scan/freeze.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/map.h"
#include "common/pidfd.h"
#include "common/ptrace/remote.h"
#include "daemon/daemon.h"
#include "daemon/scan/headroom.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (5 * NS_PER_S)
#define TRANSFER_PATIENCE_NS NS_PER_S

/* Below this much memory, a scan takes hardly longer than making an image would. */
enum { IMAGE_FROM_KIB = 4096, NAP_US = 200, TRIES_OUTSIDE_REALLOC = 100 };
enum { MAX_STACK_IN_USE = 128 << 10, MIN_STACK_LEFT = 32 << 10 };

static uint64_t status_number(pid_t tid, const char *key)
{
    char path[32];
    char status[8192];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    const char *line = io_read_text(path, status, sizeof status) > 0 ? strstr(status, key) : NULL;
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* One that has ended but is still listed, as the first thread is while others run. */
static bool is_dead(pid_t tid)
{
    return !status_number(tid, "\nVmSize:");
}

pid_t freeze_some_thread(const struct freeze *freeze)
{
    const struct frozen_thread *first = freeze->threads.items;
    return freeze->threads.count ? first->tracee.tid : freeze->pid;
}

/* A filter may kill a program that calls clone, and in a new pid namespace the child is init. */
static bool may_clone(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid_for_children", tid);
    struct stat theirs;
    struct stat ours;
    return !status_number(tid, "\nSeccomp:") && stat(path, &theirs) == 0 &&
           stat("/proc/self/ns/pid", &ours) == 0 && theirs.st_ino == ours.st_ino;
}

pid_t freeze_prepare(struct freeze *freeze)
{
    struct array tids = {0};
    pid_t tid = freeze->pid;
    remote_list_threads(tid, &tids);
    ARRAY_EACH (&tids, const pid_t, other) {
        if (!is_dead(tid = *other))
            break;
    }
    array_deinit(&tids);
    uint64_t kib = status_number(tid, "\nRssAnon:") + status_number(tid, "\nVmSwap:");
    remote_read_mappings(tid, &freeze->mappings);
    freeze->wants_image = !(freeze->hold && freeze->hold->at_exit) && kib >= IMAGE_FROM_KIB &&
                          headroom_bytes(tid) > kib * 1024 &&
                          diversion_find_code(tid, &freeze->mappings, &freeze->code) == 0;
    return tid;
}

/* A stop would cut such a call short, which not every program is ready for. */
static int await_transfers(const struct array *tids, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + TRANSFER_PATIENCE_NS;
    ARRAY_EACH (tids, const pid_t, tid) {
        while (tracee_is_mid_transfer(*tid)) {
            if (clock_now_ns() > deadline_ns)
                return error_set(error, -EBUSY,
                                 "thread %d is in a long write, which a stop would cut short",
                                 *tid);
            usleep(NAP_US);
        }
    }
    return 0;
}

static int explain_refusal(pid_t tid, struct error *error)
{
    if (status_number(tid, "\nTracerPid:"))
        return error_set(error, -EPERM, "a debugger or another tracer has the program");
    return error_set(error, -EPERM,
                     "ptrace was refused; the daemon needs the program's user and "
                     "kernel.yama.ptrace_scope below 2, or CAP_SYS_PTRACE");
}

static int seize_new(struct freeze *freeze, const struct array *tids, struct map *seen,
                     struct error *error)
{
    ARRAY_EACH (tids, const pid_t, tid) {
        if (map_get(seen, (uint64_t)*tid))
            continue;
        struct frozen_thread *thread = map_put(seen, (uint64_t)*tid, 1)
                                           ? ARRAY_PUSH(&freeze->threads, struct frozen_thread)
                                           : NULL;
        if (!thread)
            return error_memory(error);
        if (daemon_lets_inspect(freeze->owner, *tid) && tracee_seize(&thread->tracee, *tid) == 0)
            continue;
        freeze->threads.count--;
        if (!is_dead(*tid))
            return explain_refusal(*tid, error);
    }
    return 0;
}

static int await_new(struct freeze *freeze, size_t first, int rc, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS / 2;
    for (size_t i = first; i < freeze->threads.count;) {
        struct frozen_thread *thread = ARRAY_AT(&freeze->threads, struct frozen_thread, i);
        int result = tracee_await(&thread->tracee, deadline_ns);
        if (result == -ETIMEDOUT && !is_dead(thread->tracee.tid))
            rc = error_set(error, result, "thread %d did not stop", thread->tracee.tid);
        thread->is_stopped = result == 0;
        if (thread->is_stopped)
            i++;
        else
            array_remove(&freeze->threads, sizeof *thread, i, 1);
    }
    return rc;
}

/* Until the list has no new thread, since one may have started another before it stopped. */
static int stop_all(struct freeze *freeze, struct array *tids, struct error *error)
{
    struct map seen = {0};
    int rc = 0;
    ARRAY_EACH (&freeze->threads, const struct frozen_thread, thread)
        rc = map_put(&seen, (uint64_t)thread->tracee.tid, 1) ? rc : error_memory(error);
    for (size_t known = SIZE_MAX; rc == 0 && known != seen.count;) {
        known = seen.count;
        size_t first = freeze->threads.count;
        if (remote_list_threads(freeze->pid, tids) == -ENOMEM)
            rc = error_memory(error);
        rc = await_new(freeze, first, rc < 0 ? rc : seize_new(freeze, tids, &seen, error), error);
    }
    map_deinit(&seen);
    if (rc == 0 && (!freeze->threads.count || io_readable(freeze->pidfd, 0)))
        return error_set(error, -ESRCH, "the program has ended");
    return rc;
}

static void take_hold(struct frozen_thread *thread, const struct hold *hold)
{
    thread->thread_pointer = hold->thread_pointer;
    thread->stack_pointer = hold->stack_pointer;
    thread->word_count = HOLD_REGISTERS;
    memcpy(thread->words, hold->registers, sizeof hold->registers);
}

static void read_registers(const struct freeze *freeze, struct frozen_thread *thread)
{
    const struct user_regs_struct *general = &thread->tracee.registers;
    if (freeze->hold && freeze->hold->thread_pointer == general->fs_base) {
        take_hold(thread, freeze->hold);
        return;
    }
    thread->thread_pointer = general->fs_base;
    thread->stack_pointer = general->rsp;
    thread->word_count = sizeof *general / sizeof(uint64_t);
    memcpy(thread->words, general, sizeof *general);
    /* Inside a call of libc, the red zone and the vector registers hold only leftovers. */
    const struct remote_mapping *code = remote_mapping_at(&freeze->mappings, general->rip);
    if (tracee_is_blocked(&thread->tracee) && code && glibc_makes_calls(code->path))
        return;
    thread->stack_pointer -= TRACEE_RED_ZONE;
    struct iovec vectors = {thread->words + thread->word_count,
                            sizeof thread->words - sizeof *general};
    if (ptrace(PTRACE_GETREGSET, thread->tracee.tid, (long)NT_X86_XSTATE, &vectors) == 0)
        thread->word_count += vectors.iov_len / sizeof(uint64_t);
}

static bool is_resizing(const struct freeze *freeze, const struct frozen_thread *thread)
{
    uint64_t address = thread->tracee.registers.fs_base + freeze->shared->resizing_offset;
    uint8_t flag;
    return thread->is_stopped && remote_read(thread->tracee.tid, address, &flag, sizeof flag) &&
           flag;
}

/* Lets the threads that are inside realloc run on, and returns whether there were any. */
static bool release_resizing(struct freeze *freeze)
{
    size_t count = freeze->threads.count;
    for (size_t i = count; i-- > 0;) {
        struct frozen_thread *thread = ARRAY_AT(&freeze->threads, struct frozen_thread, i);
        if (is_resizing(freeze, thread)) {
            tracee_release(&thread->tracee);
            array_remove(&freeze->threads, sizeof *thread, i, 1);
        }
    }
    return freeze->threads.count < count;
}

static void release_all(struct freeze *freeze)
{
    ARRAY_EACH (&freeze->threads, struct frozen_thread, thread) {
        if (thread->is_stopped)
            tracee_release(&thread->tracee);
        thread->is_stopped = false;
    }
}

static int stop_outside_realloc(struct freeze *freeze, struct array *tids, struct error *error)
{
    int rc = stop_all(freeze, tids, error);
    for (unsigned tries = 1; rc == 0 && tries < TRIES_OUTSIDE_REALLOC && release_resizing(freeze);
         tries++) {
        /* They may be waiting for an allocator's lock that another has. */
        if (tries % 4 == 0) {
            release_all(freeze);
            freeze->threads.count = 0;
        }
        usleep(tries * NAP_US / 20);
        rc = stop_all(freeze, tids, error);
    }
    ARRAY_EACH (&freeze->threads, struct frozen_thread, thread) {
        freeze->in_realloc |= is_resizing(freeze, thread);
        read_registers(freeze, thread);
    }
    return rc;
}

int freeze_begin(struct freeze *freeze, struct error *error)
{
    struct array tids = {0};
    remote_list_threads(freeze->pid, &tids);
    bool at_exit = freeze->hold && freeze->hold->at_exit;
    int rc = at_exit ? 0 : await_transfers(&tids, error);
    if (atomic_load(&freeze->shared->is_confined))
        rc = error_set(error, -EPERM, "the program's seccomp filter might kill it after a stop");
    freeze->start_ns = clock_now_ns();
    if (rc == 0 && freeze->hold && tids.count == 1 && !freeze->wants_image) {
        struct frozen_thread only = {.tracee.tid = freeze->pid};
        take_hold(&only, freeze->hold);
        rc = array_append(&freeze->threads, sizeof only, &only, 1) ? 0 : error_memory(error);
    } else if (rc == 0) {
        rc = stop_outside_realloc(freeze, &tids, error);
    }
    array_deinit(&tids);
    return rc;
}

void freeze_end(struct freeze *freeze)
{
    release_all(freeze);
    if (!freeze->pause_ns)
        freeze->pause_ns = clock_now_ns() - freeze->start_ns;
}

/* A fiber's stack may have no room for a call, and no guard page either. */
static bool is_on_own_stack(const struct freeze *freeze, const struct user_regs_struct *registers)
{
    const struct remote_mapping *stack = remote_mapping_at(&freeze->mappings, registers->rsp);
    return stack && (strcmp(stack->path, "[stack]") == 0 ||
                     (registers->fs_base > registers->rsp && registers->fs_base < stack->end &&
                      registers->fs_base - registers->rsp < MAX_STACK_IN_USE &&
                      registers->rsp - stack->start > MIN_STACK_LEFT));
}

static bool divert(const struct freeze *freeze, struct tracee *tracee, struct diversion *diversion)
{
    return !tracee->job_stopped && daemon_lets_inspect(freeze->owner, tracee->tid) &&
           is_on_own_stack(freeze, &tracee->registers) && may_clone(tracee->tid) &&
           diversion_begin(diversion, tracee, freeze->code) == 0;
}

pid_t freeze_make_image(struct freeze *freeze)
{
    struct shared_scan *shared = freeze->shared;
    atomic_store(&shared->image_pid, 0);
    atomic_store(&shared->image_ready, false);
    ARRAY_EACH (&freeze->threads, struct frozen_thread, thread) {
        struct diversion diversion;
        if (!freeze->wants_image || !divert(freeze, &thread->tracee, &diversion))
            continue;
        diversion.has_company = freeze->threads.count > 1;
        int rc = diversion_call(&diversion, shared->make_image, (uint64_t[DIVERSION_ARGUMENTS]){0});
        while (rc == -EINTR)
            rc = diversion_wait(&diversion);
        diversion_end(&diversion);
        /* The number comes from the program, so it counts only if that is the parent. */
        pid_t image = atomic_load(&shared->image_pid);
        if (image > 0 && status_number(image, "\nPPid:") == (uint64_t)freeze->pid &&
            (freeze->image_fd = pidfd_for(image, 0)) >= 0)
            freeze->image = image;
        break;
    }
    return freeze->image;
}

bool freeze_await_image(struct freeze *freeze)
{
    /* If memory runs out, the image goes before the program does. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", freeze->image);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    io_write_all(fd, "1000", 4);
    io_close(&fd);
    for (uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
         !atomic_load(&freeze->shared->image_ready);) {
        if (io_readable(freeze->image_fd, 1) || clock_now_ns() > deadline_ns)
            return false;
    }
    return true;
}

/* True if the thread has made the call. */
static bool collect_image(const struct freeze *freeze, struct frozen_thread *thread)
{
    struct tracee *tracee = &thread->tracee;
    if (tracee_is_mid_transfer(tracee->tid) || io_readable(freeze->pidfd, 0) ||
        tracee_seize(tracee, tracee->tid) < 0 ||
        tracee_await(tracee, clock_now_ns() + PATIENCE_NS / 10) < 0)
        return false;
    struct diversion diversion;
    bool diverted = status_number(tracee->tid, "\nTgid:") == (uint64_t)freeze->pid &&
                    divert(freeze, tracee, &diversion);
    if (diverted) {
        diversion_syscall(
            &diversion, SYS_wait4,
            (uint64_t[DIVERSION_ARGUMENTS]){(uint64_t)freeze->image, 0, __WCLONE | WNOHANG});
        diversion_end(&diversion);
    }
    tracee_release(tracee);
    return diverted;
}

void freeze_deinit(struct freeze *freeze)
{
    if (freeze->image) {
        pidfd_kill(freeze->image_fd, SIGKILL);
        io_readable(freeze->image_fd, PATIENCE_NS / NS_PER_MS);
        ARRAY_EACH (&freeze->threads, struct frozen_thread, thread) {
            if (collect_image(freeze, thread))
                break;
        }
        close(freeze->image_fd);
    }
    array_deinit(&freeze->threads);
    remote_free_mappings(&freeze->mappings);
}
