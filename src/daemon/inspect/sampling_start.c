/*
 * Gets an agent that has no thread to start its timers, when `cpu` is switched on. It is asked
 * through the mode, which its next allocation sees, and by the sampling signal. A signal that met a
 * sleep would end it with EINTR, so it is sent only while ptrace holds the thread outside any.
 */
#include "common/clock.h"
#include "common/io.h"
#include "common/procfs/status.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/remote.h"
#include "common/ptrace/unfinished_x86_64.h"
#include "daemon/inspect/features.h"
#include "daemon/inspect/tracer/tracer.h"
#include "daemon/sources/collector.h"
#include "decode/profile/cpu.h"
#include "decode/profile/process.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a signal has to take effect, and how many may fail to. */
#define ANSWER_NS (500 * NS_PER_MS)
#define STOP_PATIENCE_NS (2 * NS_PER_S)
enum { MAX_SIGNALS = 4, PAUSE_FACTOR = 20 };

/* Runs on the pool, and comes back to the session as a message. The session's end waits for it. */
struct attempt {
    struct work work;
    struct message message;
    struct session *session;
    const struct shared_control *control;
    struct tracer_target target;
    bool may_wake;    /* a thread that sleeps */
    uint64_t next_ns; /* when to look for a thread again */
    int result; /* 1 if the signal was sent, 0 if it could not be just now, or a negative errno */
};

struct sampling_start {
    bool has_asked, is_attempting;
    uint64_t next_ns;
    unsigned signals;
    struct attempt attempt;
};

/* Whether the kernel takes the call up again after a handler, with nothing lost. */
static bool resumes_unnoticed(struct task task, const struct task_stop *stop)
{
    if (stop->call == SYS_futex) {
        int command = (int)stop->arguments[1] & FUTEX_CMD_MASK;
        return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && !stop->arguments[3];
    }
    if (stop->call != SYS_read)
        return stop->call == SYS_wait4 || stop->call == SYS_waitid;
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task.tid, (int)stop->arguments[0]);
    return stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

static bool takes_signal(const struct status *status)
{
    uint64_t caught = status_number(status, "SigCgt", 16) & ~status_number(status, "SigBlk", 16);
    return caught >> (SAMPLING_SIGNAL - 1) & 1;
}

/* The tid is 0 if there is none. */
static struct task find_thread(pid_t pid, char state)
{
    struct array tids = {0};
    tasks_list_ids(pid, &tids);
    struct task found = {0};
    ARRAY_EACH (&tids, const pid_t, tid) {
        struct task task = {pid, *tid};
        struct task_stop stop;
        struct status status;
        if (state == 'S' && (task_read_stop(task, &stop) <= 0 || !resumes_unnoticed(task, &stop)))
            continue;
        status_read(task.tid, &status);
        if (status_state(&status) == state && takes_signal(&status) &&
            (state == 'R' || !status_number(&status, "TracerPid", 10))) {
            found = task;
            break;
        }
    }
    array_deinit(&tids);
    return found;
}

static int signal_stopped(const struct tracer_target *target, const struct tracee *tracee)
{
    /* It may have run another program meanwhile, or its id may have passed to another process. */
    struct status status;
    status_read(tracee->tid, &status);
    if (tracee->job_stopped || !tracee_would_outlast_handler(tracee) || !takes_signal(&status) ||
        io_readable(target->pidfd, 0))
        return 0;
    siginfo_t info = {.si_signo = SAMPLING_SIGNAL, .si_code = SI_QUEUE};
    info.si_int = SAMPLING_COOKIE;
    if (syscall(SYS_rt_tgsigqueueinfo, target->pid, tracee->tid, SAMPLING_SIGNAL, &info) == 0)
        return 1;
    return errno == ESRCH ? 0 : -errno;
}

static void run_job(const struct tracer_target *target)
{
    pid_t tid;
    if (!io_receive_all(TRACER_SOCKET, &tid, sizeof tid))
        return;
    struct array mappings = {0};
    remote_read_mappings(tid, &mappings);
    struct tracee tracee = {tid, .continuation = unfinished_find_code(tid, &mappings)};
    remote_free_mappings(&mappings);
    tracee_observe(&tracee);
    int rc = tracee_seize(&tracee);
    int result = rc == -EPERM ? rc : 0;
    if (rc == 0 && tracee_await(&tracee, clock_now_ns() + STOP_PATIENCE_NS) == 0) {
        result = signal_stopped(target, &tracee);
        tracee_release(&tracee);
    }
    tracer_send(&result, sizeof result, 0);
}

static const struct tracer_job signal_job = {"start-sampling", run_job};
REGISTER(tracer_jobs, signal_job);

static int signal_through_tracer(struct attempt *attempt, pid_t tid)
{
    pthread_mutex_t *tracing = &attempt->session->tracing;
    if (!daemon_lets_inspect(attempt->session->uid, tid))
        return -EPERM;
    if (pthread_mutex_trylock(tracing) != 0)
        return 0;
    workers_begin_wait();
    struct tracer tracer;
    int result =
        tracer_start(&tracer, &signal_job, &attempt->target, &tid, sizeof tid, &(struct error){0});
    if (result == 0) {
        io_receive_all(tracer.socket, &result, sizeof result);
        tracer_finish(&tracer);
    }
    workers_end_wait();
    pthread_mutex_unlock(tracing);
    return result;
}

static void run_attempt(struct work *work)
{
    struct attempt *attempt = CONTAINER_OF(work, struct attempt, work);
    struct session *session = attempt->session;
    uint64_t start_ns = clock_now_ns();
    struct task task = attempt->may_wake ? find_thread(attempt->target.pid, 'S') : (struct task){0};
    task = task.tid ? task : find_thread(attempt->target.pid, 'R');
    uint64_t now_ns = clock_now_ns();
    attempt->next_ns = now_ns + (now_ns - start_ns) * PAUSE_FACTOR;
    if (task.tid && !atomic_load(&attempt->control->execs_pending))
        attempt->result = signal_through_tracer(attempt, task.tid);
    session_send(session, &attempt->message);
    session_release(session);
}

static void end_attempt(struct message *message)
{
    struct sampling_start *start = CONTAINER_OF(message, struct sampling_start, attempt.message);
    start->is_attempting = false;
    start->next_ns = start->attempt.next_ns;
    session_notify(start->attempt.session);
}

static void note_result(struct session *session, struct sampling_start *start, int result)
{
    if (!result)
        return;
    start->next_ns = clock_now_ns() + ANSWER_NS;
    if (++start->signals <= MAX_SIGNALS)
        return;
    start->next_ns = UINT64_MAX;
    session_warn(session, true,
                 "CPU sampling could not be started, because %s; run with --enable +cpu",
                 result > 0 ? "the program does not take the signal for it"
                            : "the program does not allocate, and the daemon may not trace it");
}

static void begin_attempt(struct session *session, struct sampling_start *start)
{
    const struct collector *collector = session->collector;
    const struct cpu *cpu = profile_part(session->profile, &cpu_part);
    const struct shared_control *control = collector->lanes.control;
    start->attempt = (struct attempt){
        {run_attempt, .rank = RANK_JOB},
        {.deliver = end_attempt},
        session_retain(session),
        control,
        {collector->pid, collector->pidfd, .max_stall_ms = control->scan.max_stall_ms},
        /* Waking a sleeper would show in the wall clock's figures. */
        .may_wake = !cpu->settings.wall};
    start->is_attempting = true;
    workers_submit(session->daemon->workers, &start->attempt.work);
}

static void tick(struct session *session, void *state, bool asked)
{
    (void)asked;
    struct sampling_start *start = state;
    struct shared_control *control = session->collector->lanes.control;
    if (start->is_attempting || session->phase != SESSION_RUNNING)
        return;
    if (!(atomic_load(&control->mode) & CLASS_CPU) || session->collector->replaced ||
        process_runtime(&session->profile->process->row) != RUNTIME_NATIVE ||
        atomic_load(&control->sampling.state) != SAMPLING_READY) {
        *start = (struct sampling_start){0};
        return;
    }
    note_result(session, start, start->attempt.result);
    start->attempt.result = 0;
    if (!start->has_asked)
        atomic_fetch_or(&control->mode, MODE_ATTENTION);
    start->has_asked = true;
    if (clock_now_ns() >= start->next_ns)
        begin_attempt(session, start);
}

static void settle(struct session *session, void *state)
{
    const struct sampling_start *start = state;
    while (session->phase > SESSION_RUNNING && start->is_attempting)
        session_wait(session, NO_DEADLINE);
}

const struct feature sampling_start_feature = {sizeof(struct sampling_start), .tick = tick,
                                               .settle = settle};
