#include "clients/cli/witness.h"

#include "common/io.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"

enum { MEMORY_MS = 1000, RECHECK_MS = 50, NO_SENDER = -1 };

static pid_t witness_pid;
static int link_fd = -1;

static pid_t take_sender(int number)
{
    sigset_t one;
    siginfo_t info;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, &info, &(struct timespec){0}) == number ? info.si_pid : NO_SENDER;
}

/* Linux signals the youngest member of a group first, so a signal is here before its question. */
void witness_serve(void)
{
    /* So that `pkill tapline` does not look like a signal to the group. */
    prctl(PR_SET_NAME, WITNESS_NAME);
    memset(program_invocation_name, ' ', strlen(program_invocation_name));

    sigset_t all;
    sigfillset(&all);
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0},
                               {signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0}};
    for (;;) {
        poll(sources, 2, -1);
        if (!io_readable(STDIN_FILENO, MEMORY_MS)) {
            /* They were sent to each process in turn, and must not be taken for later ones. */
            for (struct signalfd_siginfo old; read(sources[1].fd, &old, sizeof old) > 0;)
                continue;
            continue;
        }
        int number;
        if (!io_receive_all(STDIN_FILENO, &number, sizeof number))
            _exit(0);
        pid_t sender = take_sender(number);
        io_write_all(STDIN_FILENO, &sender, sizeof sender);
    }
}

/*
 * Through the loader, which then counts as its program. Else tools that find processes by their
 * file, such as start-stop-daemon, would signal the witness too.
 */
static _Noreturn void become_witness(int link)
{
    prctl(PR_SET_NAME, WITNESS_NAME);
    /* Also the two that libc would leave out. */
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    dup2(link, STDIN_FILENO);
    io_close_from(STDOUT_FILENO);
    char own[PATH_MAX];
    Dl_info loader;
    if (realpath("/proc/self/exe", own) && dladdr((void *)getauxval(AT_BASE), &loader))
        execv(loader.dli_fname, (char *[]){WITNESS_NAME, own, WITNESS_OPTION, NULL});
    witness_serve();
}

void witness_start(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    witness_pid = fork();
    if (witness_pid == 0) {
        close(pair[0]);
        become_witness(pair[1]);
    }
    close(pair[1]);
    link_fd = pair[0];
}

void witness_stop(void)
{
    io_close(&link_fd);
    if (witness_pid > 0 && kill(witness_pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(witness_pid, NULL, 0));
}

static pid_t ask_for_sender(int number)
{
    if (witness_pid <= 0 || io_write_all(link_fd, &number, sizeof number) < 0)
        return NO_SENDER;
    /* The group may have been stopped, and only this process continued. */
    while (!io_readable(link_fd, RECHECK_MS)) {
        siginfo_t stop = {0};
        if (waitid(P_PID, (id_t)witness_pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
            kill(witness_pid, SIGCONT);
    }
    pid_t sender;
    return io_receive_all(link_fd, &sender, sizeof sender) ? sender : NO_SENDER;
}

bool witness_saw(const siginfo_t *info)
{
    /* Two of a kind in quick succession may be two here, and have merged into one there. */
    static struct {
        bool is_due;
        pid_t sender;
    } repeats[NSIG];

    int number = info->si_signo;
    bool saw = ask_for_sender(number) == info->si_pid ||
               (repeats[number].is_due && repeats[number].sender == info->si_pid);
    sigset_t pending;
    sigpending(&pending);
    repeats[number].is_due = saw && number < SIGRTMIN && sigismember(&pending, number);
    repeats[number].sender = info->si_pid;
    return saw;
}
