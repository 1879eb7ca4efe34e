/* Gets an agent that has no thread to start its timers, when `cpu` is switched on. */
#include "common/clock.h"
#include "daemon/collector.h"
#include "daemon/tasks.h"
#include "decode/profile/cpu.h"
#include "decode/profile/process.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a signal has to take effect, and how many may fail to. */
#define ANSWER_NS (500 * NS_PER_MS)
enum { MAX_RINGS = 4, PAUSE_FACTOR = 20 };

struct doorbell {
    uint64_t next_ns;
    unsigned rings;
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
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task.pid, (int)stop->arguments[0]);
    return stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

static bool can_be_rung(struct task task, bool while_blocked)
{
    struct task_stop stop;
    if (while_blocked && (task_read_stop(task, &stop) <= 0 || !resumes_unnoticed(task, &stop)))
        return false;
    char status[4096];
    uint64_t bit = UINT64_C(1) << (SAMPLING_SIGNAL - 1);
    return task_read(task, "status", status, sizeof status) > 0 &&
           strstr(status, while_blocked ? "\nState:\tS" : "\nState:\tR") &&
           task_status_field(status, "SigCgt", 16) & ~task_status_field(status, "SigBlk", 16) & bit;
}

/* 1 if the signal was sent, 0 if no thread can take it now, or a negative errno. */
static int ring(const struct collector *collector, bool while_blocked)
{
    struct shared_control *control = collector->lanes.control;
    siginfo_t info = {.si_signo = SAMPLING_SIGNAL, .si_code = SI_QUEUE};
    info.si_int = SAMPLING_COOKIE;
    struct array tasks = tasks_list(collector->pid);
    int rc = 0;
    ARRAY_EACH (&tasks, struct task, task) {
        if (rc != 0 || !can_be_rung(*task, while_blocked))
            continue;
        if (!daemon_lets_inspect(collector->session->uid, task->tid)) {
            rc = -EPERM;
            continue;
        }
        atomic_store(&control->sampling.ringing, true);
        if (!atomic_load(&control->execs_pending) && !io_readable(collector->pidfd, 0))
            rc = syscall(SYS_rt_tgsigqueueinfo, task->pid, task->tid, SAMPLING_SIGNAL, &info) == 0
                     ? 1
                 : errno == ESRCH ? 0
                                  : -errno;
        atomic_store(&control->sampling.ringing, false);
    }
    array_deinit(&tasks);
    return rc;
}

static void tick(struct session *session, void *state, bool asked)
{
    (void)asked;
    struct doorbell *doorbell = state;
    const struct collector *collector = session->collector;
    const struct shared_control *control = collector->lanes.control;
    if (!(atomic_load(&control->mode) & CLASS_CPU) || collector->replaced ||
        process_runtime(&session->profile->process->row) != RUNTIME_NATIVE ||
        atomic_load(&control->sampling.state) != SAMPLING_READY) {
        *doorbell = (struct doorbell){0};
        return;
    }
    uint64_t start_ns = clock_now_ns();
    if (start_ns < doorbell->next_ns)
        return;
    const struct cpu *cpu = profile_part(session->profile, &cpu_part);
    int rc = doorbell->rings == MAX_RINGS ? -ETIMEDOUT
             : cpu->settings.wall         ? 0
                                          : ring(collector, true);
    rc = rc != 0 ? rc : ring(collector, false);
    doorbell->rings += rc > 0;
    uint64_t now_ns = clock_now_ns();
    doorbell->next_ns = rc < 0   ? UINT64_MAX
                        : rc > 0 ? now_ns + ANSWER_NS
                                 : now_ns + (now_ns - start_ns) * PAUSE_FACTOR;
    if (rc < 0)
        session_warn(session, true,
                     "CPU sampling could not be started, because %s; run with --enable +cpu",
                     rc == -ETIMEDOUT ? "the program does not take the signal for it"
                                      : "the daemon may not signal the program");
}

static const struct feature doorbell_feature = {sizeof(struct doorbell), .tick = tick};
REGISTER(session_features, doorbell_feature);
