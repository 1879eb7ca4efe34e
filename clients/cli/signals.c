#include "clients/cli/signals.h"

#include "clients/cli/witness.h"
#include "common/io.h"
#include "common/kernel_action.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* libc keeps two signals for itself, and its functions refuse them. */
enum { FIRST_KEPT = __SIGRTMIN, KEPT_COUNT = 2 };

static struct kernel_action earlier_of_kept[KEPT_COUNT];
static pid_t program_pid;
static struct run_page *run_page;
static bool lends_terminal;
static struct sigaction earlier[NSIG];
static sigset_t earlier_mask;
/* The signal by which someone has asked the program to stop, or 0. */
static int asked_stop;

static void on_signal(int number, siginfo_t *info, void *context);

static bool is_from_kernel(const siginfo_t *info)
{
    return info->si_code > 0;
}

/* A fault, a limit, abort() or a write to a broken pipe. */
static bool is_own(const siginfo_t *info)
{
    int number = info->si_signo;
    if (!is_from_kernel(info))
        return info->si_pid == getpid();
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS || number == SIGXCPU;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Does at once what the signal would have done without our handler. */
static void take_effect(int number)
{
    sigset_t set;
    /* A stop would cancel a SIGCONT that has come since. */
    if (is_stop(number) && sigpending(&set) == 0 && sigismember(&set, SIGCONT))
        return;
    struct sigaction ours;
    sigaction(number, &earlier[number], &ours);
    sigemptyset(&set);
    sigaddset(&set, number);
    raise(number);
    sigset_t blocked;
    sigprocmask(SIG_UNBLOCK, &set, &blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigaction(number, &ours, NULL);
}

/* Whether the program leads a group that would have been the job itself without `run`. */
static bool program_leads_job(void)
{
    return getpgrp() == getpid() && getpgid(program_pid) == program_pid &&
           getsid(program_pid) == getsid(0);
}

/* Returns whether `from` had the terminal. SIGTTOU must be blocked. */
static bool move_terminal(pid_t from, pid_t to)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool had_it = terminal >= 0 && tcgetpgrp(terminal) == from;
    if (had_it && from != to)
        tcsetpgrp(terminal, to);
    io_close(&terminal);
    return had_it;
}

static bool has_terminal(pid_t group)
{
    return move_terminal(group, group);
}

static bool lend_terminal(void)
{
    return lends_terminal && program_leads_job() && move_terminal(getpgrp(), program_pid);
}

static void take_terminal_back(void)
{
    if (lends_terminal)
        move_terminal(program_pid, getpgrp());
}

static void follow_group(void)
{
    if (program_leads_job())
        lend_terminal();
    else
        take_terminal_back();
    if (run_page)
        run_page->group_changes++;
}

static void pass_on(const siginfo_t *info)
{
    /* Only kill and the kernel can signal a group. */
    bool to_group = (info->si_code == SI_USER || is_from_kernel(info)) && witness_saw(info);
    if (to_group && getpgid(program_pid) == getpgrp())
        return;
    /* What the program sends to its parent is meant for ours, as when it says that it is ready. */
    pid_t target = info->si_pid == program_pid && !to_group ? getppid() : program_pid;
    if (target <= 0)
        return;
    if (to_group && program_leads_job())
        target = -program_pid;
    if (info->si_code == SI_QUEUE)
        syscall(SYS_rt_sigqueueinfo, target, info->si_signo, info);
    else
        kill(target, info->si_signo);
}

/* The dashboard, which takes this signal over, can go on showing a program that is stopped. */
static bool leaves_terminal_to_program(void)
{
    struct sigaction now;
    if (sigaction(SIGTSTP, NULL, &now) < 0 || now.sa_sigaction != on_signal)
        return false;
    return has_terminal(getpgrp()) || (lends_terminal && has_terminal(program_pid));
}

/*
 * Some programs take these signals for commands and run on, so `run` stops only if they do. It also
 * follows a program that stops by itself, if a shell waits to get the terminal back.
 */
static void follow_stop(void)
{
    siginfo_t stop = {0};
    if (waitid(P_PID, (id_t)program_pid, &stop, WSTOPPED | WNOHANG | WNOWAIT) < 0 || !stop.si_pid)
        return;
    bool wants_terminal = stop.si_status == SIGTTIN || stop.si_status == SIGTTOU;
    if (wants_terminal && !asked_stop && lends_terminal && program_leads_job()) {
        /* A shell sends no signal when it brings a job that is running to the foreground. */
        if (lend_terminal())
            kill(-program_pid, SIGCONT);
        else
            take_effect(stop.si_status);
        return;
    }
    bool was_asked = asked_stop && (stop.si_status == asked_stop || asked_stop == SIGTSTP);
    if (was_asked || (!asked_stop && leaves_terminal_to_program()))
        take_effect(was_asked ? asked_stop : SIGTSTP);
    asked_stop = was_asked ? 0 : asked_stop;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    if (is_own(info)) {
        take_effect(number);
    } else if (number == RUN_GROUP_SIGNAL && info->si_code == SI_TKILL &&
               info->si_pid == program_pid) {
        follow_group();
    } else if (is_from_kernel(info) && is_stop(number)) {
        /* The terminal stops the whole job. */
        pass_on(info);
        take_effect(number);
    } else {
        if (number == SIGCONT)
            lend_terminal();
        if (number != SIGCHLD || !is_from_kernel(info))
            pass_on(info);
        asked_stop = is_stop(number) ? number : number == SIGCONT ? 0 : asked_stop;
        follow_stop();
    }
    errno = saved;
}

/* The later commands of a pipeline are in our group, and a pager among them needs the terminal. */
static bool writes_to_pipe(pid_t program)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        char path[64];
        struct stat file;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", program, fd);
        if (stat(path, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)))
            return true;
    }
    return false;
}

void signals_pass_to(pid_t program, struct run_page *page, bool keeps_terminal)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigprocmask(SIG_SETMASK, &action.sa_mask, &earlier_mask);
    program_pid = program;
    run_page = page;
    lends_terminal = !keeps_terminal && getpgrp() == getpid() && !writes_to_pipe(program);
    witness_start();
    /* This fails for those that cannot be caught, and for the two that libc keeps. */
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &action, &earlier[number]);
    struct kernel_action ours;
    kernel_action_swap(SIGTERM, NULL, &ours);
    for (int i = 0; i < KEPT_COUNT; i++)
        kernel_action_swap(FIRST_KEPT + i, &ours, &earlier_of_kept[i]);
    /* The program has inherited the mask, and may be waiting for a signal that is in it. */
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

void signals_stop_passing(void)
{
    if (!program_pid)
        return;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    take_terminal_back();
    sigprocmask(SIG_SETMASK, &earlier_mask, NULL);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &earlier[number], NULL);
    for (int i = 0; i < KEPT_COUNT; i++)
        kernel_action_swap(FIRST_KEPT + i, &earlier_of_kept[i], NULL);
    witness_stop();
    program_pid = 0;
}

int signals_die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    fflush(NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    kernel_action_swap(number, &(struct kernel_action){0}, NULL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    return 128 + number;
}
