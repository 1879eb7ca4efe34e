#include "daemon/inspect/scan/freeze.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/denial.h"
#include "daemon/daemon.h"
#include "daemon/inspect/scan/freeze_job.h"

#include <string.h>

pid_t freeze_some_thread(const struct freeze *freeze)
{
    const struct frozen_thread *first = freeze->threads.items;
    return freeze->threads.count ? first->tracee.tid : freeze->pid;
}

pid_t freeze_prepare(struct freeze *freeze)
{
    pid_t tid = tasks_find_living(freeze->pid).tid;
    return tid ? tid : freeze->pid;
}

int freeze_explain_denial(const struct freeze *freeze, pid_t tid, struct error *error)
{
    static const char *const reasons[] = {
        [DENIAL_TRACED] = "a debugger or another tracer has the program",
        [DENIAL_YAMA_ALL] = "Yama forbids all ptrace (kernel.yama.ptrace_scope is 3)",
        [DENIAL_OTHER_USER] = "the program is another user's, and the daemon lacks CAP_SYS_PTRACE",
        [DENIAL_UNDUMPABLE] =
            "the program is privileged or not dumpable, and the daemon lacks CAP_SYS_PTRACE",
        [DENIAL_YAMA_UNPRIVILEGED] =
            "Yama allows ptrace only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope is 2)",
        [DENIAL_YAMA_UNRELATED] = ("Yama allows ptrace only to a tracer that the program has "
                                   "named, and the agent cannot name the daemon after an attach or "
                                   "from another pid namespace; use a daemon with CAP_SYS_PTRACE"),
        [DENIAL_CONFINED] =
            "a security module or a seccomp filter forbids the daemon to use ptrace",
    };
    if (!daemon_lets_inspect(freeze->owner, tid))
        return error_set(error, -EPERM, "the program has rights that its session's user has not");
    enum denial denial = denial_find(tid);
    if (denial == DENIAL_YAMA_UNRELATED && atomic_load(&freeze->shared->has_own_tracer))
        return error_set(
            error, -EPERM,
            "Yama allows ptrace to one tracer, and the program has named its own; the daemon can "
            "take that place only when the program allocates or frees, which it did not");
    return error_set(error, -EPERM, "%s", reasons[denial]);
}

void freeze_take_hold(struct frozen_thread *thread, const struct hold *hold)
{
    thread->thread_pointer = hold->thread_pointer;
    thread->stack_pointer = hold->stack_pointer;
    thread->word_count = HOLD_REGISTERS;
    memcpy(thread->words, hold->registers, sizeof hold->registers);
}

static int start_job(struct freeze *freeze, const struct tracer_job *job, struct error *error)
{
    struct freeze_request request = {freeze->owner, freeze->hold,
                                     .wants_image = freeze->wants_image};
    memcpy(&request.shared, freeze->shared, sizeof request.shared);
    if (freeze->hold)
        request.hold = *freeze->hold;
    struct tracer_target target = {freeze->pid, freeze->pidfd, request.shared.max_stall_ms,
                                   request.hold.at_exit};
    return tracer_start(&freeze->tracer, job, &target, &request, sizeof request, error);
}

static bool receive(struct freeze *freeze, void *out, size_t size)
{
    workers_begin_wait();
    freeze->was_cut_short =
        freeze->was_cut_short || !io_receive_all(freeze->tracer.socket, out, size);
    workers_end_wait();
    return !freeze->was_cut_short;
}

static int await_threads(struct freeze *freeze, struct error *error)
{
    struct freeze_answer answer;
    if (receive(freeze, &answer, sizeof answer)) {
        *error = answer.error;
        if (answer.result < 0)
            return answer.result;
        freeze->in_realloc = answer.in_realloc;
        size_t size = sizeof(struct frozen_thread);
        if (!array_extend(&freeze->threads, size, answer.thread_count)) {
            shutdown(freeze->tracer.socket, SHUT_RDWR);
            return error_memory(error);
        }
        if ((freeze->is_frozen =
                 receive(freeze, freeze->threads.items, answer.thread_count * size)))
            return 0;
    }
    return error_set(error, -EIO, "the daemon or its tracer was stopped, and the program went on");
}

static bool has_one_thread(pid_t pid)
{
    struct array tids = {0};
    tasks_list_ids(pid, &tids);
    bool has_one = tids.count == 1;
    array_deinit(&tids);
    return has_one;
}

int freeze_begin(struct freeze *freeze, bool wants_image, struct error *error)
{
    freeze->start_ns = clock_now_ns();
    if (atomic_load(&freeze->shared->is_confined))
        return error_set(error, -EPERM, "the program's seccomp filter might kill it after a stop");
    if (freeze->hold && !wants_image && has_one_thread(freeze->pid)) {
        struct frozen_thread only = {.tracee.tid = freeze->pid};
        freeze_take_hold(&only, freeze->hold);
        return array_append(&freeze->threads, sizeof only, &only, 1) ? 0 : error_memory(error);
    }
    atomic_store(&freeze->shared->image_pid, 0);
    atomic_store(&freeze->shared->image_ready, false);
    freeze->wants_image = wants_image;
    int rc = start_job(freeze, &freeze_job, error);
    return rc < 0 ? rc : await_threads(freeze, error);
}

pid_t freeze_await_image(struct freeze *freeze)
{
    if (freeze->is_frozen && freeze->wants_image && !freeze->has_heard_of_image)
        receive(freeze, &freeze->image, sizeof freeze->image);
    freeze->has_heard_of_image = true;
    return freeze->image;
}

bool freeze_end(struct freeze *freeze)
{
    if (freeze->is_frozen) {
        freeze_await_image(freeze);
        io_write_all(freeze->tracer.socket, "", 1);
        receive(freeze, &freeze->pause_ns, sizeof freeze->pause_ns);
        freeze->is_frozen = false;
    }
    if (!freeze->pause_ns)
        freeze->pause_ns = clock_now_ns() - freeze->start_ns;
    if (freeze->image && freeze->tracer.pid)
        freeze->was_cut_short |= io_readable(freeze->tracer.socket, 0);
    return !freeze->was_cut_short;
}

void freeze_remove_image(struct freeze *freeze)
{
    if (!tracer_finish(&freeze->tracer) && freeze->wants_image &&
        start_job(freeze, &image_removal_job, &(struct error){0}) == 0)
        tracer_finish(&freeze->tracer);
}

void freeze_deinit(struct freeze *freeze)
{
    array_deinit(&freeze->threads);
}
