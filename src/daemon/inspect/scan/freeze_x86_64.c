/* In the tracer: stops the threads, and reads their registers. */
#include "common/clock.h"
#include "common/io.h"
#include "common/map.h"
#include "common/procfs/status.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/remote.h"
#include "daemon/daemon.h"
#include "daemon/inspect/scan/freeze_job.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (2500 * NS_PER_MS)
/* How long the others first stay stopped for a thread that is stuck. */
#define FIRST_GRACE_NS (10 * NS_PER_MS)

enum { NAP_US = 200, TRIES_OUTSIDE_REALLOC = 100, TRIES_AT_EXIT = 600 };

/* One that has ended but is still listed, as the first thread is while others run. */
static bool is_dead(pid_t tid)
{
    return !status_read_number(tid, "VmSize");
}

static int add_new(struct freeze *freeze, const struct array *tids, struct map *seen,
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
        thread->tracee = (struct tracee){*tid, .continuation = freeze->continuation};
        /* At exit, no wait has long to go. */
        if (!(freeze->hold && freeze->hold->at_exit))
            tracee_observe(&thread->tracee);
    }
    return 0;
}

static int seize_new(struct freeze *freeze, size_t first, int rc, struct error *error)
{
    if (!freeze->start_ns)
        freeze->start_ns = clock_now_ns();
    for (size_t i = first; i < freeze->threads.count;) {
        struct tracee *tracee = &ARRAY_AT(&freeze->threads, struct frozen_thread, i)->tracee;
        if (rc == 0 && daemon_lets_inspect(freeze->owner, tracee->tid) &&
            tracee_seize(tracee) == 0) {
            i++;
            continue;
        }
        if (rc == 0 && !is_dead(tracee->tid))
            rc = freeze_explain_denial(freeze, tracee->tid, error);
        array_remove(&freeze->threads, sizeof(struct frozen_thread), i, 1);
    }
    return rc;
}

/* Whether it sleeps where no stop reaches it, as in vfork or on a slow disk. */
static bool is_stuck(pid_t tid, uint64_t grace_end_ns, uint64_t deadline_ns)
{
    for (uint64_t look_ns = grace_end_ns;
         look_ns < deadline_ns && tracee_poll(tid, look_ns) == -ETIMEDOUT;
         look_ns = clock_now_ns() + FIRST_GRACE_NS) {
        struct status status;
        status_read(tid, &status);
        if (status_state(&status) == 'D')
            return true;
    }
    return false;
}

static int explain_delay(pid_t tid, struct error *error)
{
    return error_set(error, -ETIMEDOUT, "thread %d did not stop", tid);
}

/* Threads that are stuck stay in the list, and give -EAGAIN. */
static int await_new(struct freeze *freeze, uint64_t grace_ns, int rc, struct error *error)
{
    uint64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < freeze->threads.count;) {
        struct frozen_thread *thread = ARRAY_AT(&freeze->threads, struct frozen_thread, i);
        if (thread->is_stopped ||
            is_stuck(thread->tracee.tid, start_ns + grace_ns, start_ns + PATIENCE_NS)) {
            rc = rc < 0 || thread->is_stopped ? rc : -EAGAIN;
            i++;
            continue;
        }
        int result = tracee_await(&thread->tracee, start_ns + PATIENCE_NS);
        if (result == -ETIMEDOUT && !is_dead(thread->tracee.tid))
            rc = explain_delay(thread->tracee.tid, error);
        thread->is_stopped = result == 0;
        if (thread->is_stopped)
            i++;
        else
            array_remove(&freeze->threads, sizeof *thread, i, 1);
    }
    return rc;
}

/* Until the list has no new thread, since one may have started another before it stopped. */
static int try_stop_all(struct freeze *freeze, struct array *tids, uint64_t grace_ns,
                        struct error *error)
{
    struct map seen = {0};
    int rc = 0;
    ARRAY_EACH (&freeze->threads, const struct frozen_thread, thread)
        rc = map_put(&seen, (uint64_t)thread->tracee.tid, 1) ? rc : error_memory(error);
    for (size_t known = SIZE_MAX; rc == 0 && known != seen.count;) {
        known = seen.count;
        size_t first = freeze->threads.count;
        if (tasks_list_ids(freeze->pid, tids) == -ENOMEM)
            rc = error_memory(error);
        rc = rc < 0 ? rc : add_new(freeze, tids, &seen, error);
        rc = await_new(freeze, grace_ns, seize_new(freeze, first, rc, error), error);
    }
    map_deinit(&seen);
    if (rc == 0 && (!freeze->threads.count || io_readable(freeze->pidfd, 0)))
        return error_set(error, -ESRCH, "the program has ended");
    return rc;
}

/* Leaves in the list those for which `goes` is false, and returns whether any went. */
static bool release_if(struct freeze *freeze,
                       bool (*goes)(const struct freeze *, const struct frozen_thread *))
{
    size_t count = freeze->threads.count;
    for (size_t i = count; i-- > 0;) {
        struct frozen_thread *thread = ARRAY_AT(&freeze->threads, struct frozen_thread, i);
        if (goes(freeze, thread)) {
            tracee_release(&thread->tracee);
            array_remove(&freeze->threads, sizeof *thread, i, 1);
        }
    }
    return freeze->threads.count < count;
}

static bool is_stopped(const struct freeze *freeze, const struct frozen_thread *thread)
{
    (void)freeze;
    return thread->is_stopped;
}

static bool await_any(const struct freeze *freeze, uint64_t deadline_ns)
{
    for (; clock_now_ns() < deadline_ns; usleep(NAP_US)) {
        ARRAY_EACH (&freeze->threads, const struct frozen_thread, thread) {
            if (tracee_next_stop(thread->tracee.tid, WNOHANG))
                return true;
        }
    }
    return false;
}

/* The others run while one is stuck. The grace grows, for programs in which some always is. */
static int stop_all(struct freeze *freeze, struct array *tids, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    for (uint64_t grace_ns = FIRST_GRACE_NS;; grace_ns *= 2) {
        int rc = try_stop_all(freeze, tids, grace_ns, error);
        if (rc != -EAGAIN)
            return rc;
        release_if(freeze, is_stopped);
        bool has_come = await_any(freeze, deadline_ns);
        freeze->start_ns = clock_now_ns();
        if (!has_come)
            return explain_delay(freeze_some_thread(freeze), error);
    }
}

static void read_registers(const struct freeze *freeze, struct frozen_thread *thread)
{
    const struct user_regs_struct *general = &thread->tracee.registers;
    if (freeze->hold && freeze->hold->thread_pointer == general->fs_base) {
        freeze_take_hold(thread, freeze->hold);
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

void freeze_release_threads(struct freeze *freeze)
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
    /* At exit, a pause harms nobody, and a gate needs the whole scan. */
    unsigned limit = freeze->hold && freeze->hold->at_exit ? TRIES_AT_EXIT : TRIES_OUTSIDE_REALLOC;
    for (unsigned tries = 1, restart = 4;
         rc == 0 && tries < limit && release_if(freeze, is_resizing); tries++) {
        /* They may be waiting for an allocator's lock that another has. Many need longer rounds. */
        if (tries == restart) {
            restart += 4 + tries / 8;
            freeze_release_threads(freeze);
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

int freeze_stop_threads(struct freeze *freeze, struct error *error)
{
    struct array tids = {0};
    int rc = stop_outside_realloc(freeze, &tids, error);
    array_deinit(&tids);
    return rc;
}
