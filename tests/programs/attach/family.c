/*
 * A program that knows nothing of Tapline, and starts others in the way that each line says. With
 * the argument "child" it allocates, and prints its pid and environment on one line.
 */
#include "../keep.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static char *self;

SITE static void in_child(void)
{
    keep(malloc(4321));
}

static int be_child(void)
{
    in_child();
    printf("%d", getpid());
    for (char **variable = environ; *variable; variable++)
        printf("\t%s", *variable);
    putchar('\n');
    return fflush(stdout) != 0;
}

static void check(bool is_right)
{
    if (!is_right)
        abort();
}

/* Allocates at each SIGUSR1, and says so. */
static _Noreturn void be_worker(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    for (int number; sigwait(&awaited, &number) == 0;) {
        in_child();
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    }
    _exit(1);
}

/* Each worker has `depth` - 1 generations below it. */
static void start_workers(int count, int depth)
{
    for (int i = 0; depth && i < count; i++) {
        if (fork() == 0) {
            dprintf(STDOUT_FILENO, "%d\n", getpid());
            start_workers(count, depth - 1);
            be_worker();
        }
    }
}

/* Forks a worker that stays and one that ends at once, again and again. */
static _Noreturn void be_busy(int count)
{
    for (int i = 0; i < count; i++) {
        start_workers(1, 1);
        pid_t brief = fork();
        usleep(2000);
        if (brief == 0)
            _exit(0);
        waitpid(brief, NULL, 0);
    }
    be_worker();
}

static void fork_in_handler(int number)
{
    (void)number;
    start_workers(1, 1);
}

/* The worker never leaves the handler. The signal comes in sigprocmask, ppoll or our own code. */
static void start_in_handler(const char *place)
{
    sigset_t trap;
    sigset_t before;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    signal(SIGTRAP, fork_in_handler);
    if (!strcmp(place, "code")) {
        __asm__ volatile("int3");
        return;
    }
    sigprocmask(SIG_BLOCK, &trap, &before);
    raise(SIGTRAP);
    if (!strcmp(place, "ppoll"))
        ppoll(NULL, 0, NULL, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void prepare(const char *step, const char *argument)
{
    if (!strcmp(step, "close"))
        for (int fd = STDERR_FILENO + 1; fd < 1 << 16; fd++)
            close(fd);
    else if (!strcmp(step, "clearenv"))
        clearenv();
    else if (!strcmp(step, "setuid"))
        check(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    else if (!strcmp(step, "seteuid"))
        check(seteuid(NOBODY) == 0);
    else if (!strcmp(step, "pidns") && unshare(CLONE_NEWPID) == 0 && fork() > 0)
        _exit(wait(NULL) < 0);
    else if (!strcmp(step, "cover"))
        check(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("cover", argument, NULL, MS_BIND, NULL) == 0);
}

static void copy_output(const char *command)
{
    FILE *stream = popen(command, "r");
    for (int letter; (letter = getc(stream)) != EOF;)
        putchar(letter);
    check(pclose(stream) == 0 && fflush(stdout) == 0);
}

/* "fork STEP" and "forkexec STEP" prepare the child first. "run PATH" is for another program. */
static void start(const char *way, const char *step, const char *argument)
{
    char *arguments[] = {self, "child", NULL};
    char command[1024];
    snprintf(command, sizeof command, "%s child", self);
    pid_t child = 0;
    if (!strcmp(way, "system")) {
        check(system(command) == 0);
    } else if (!strcmp(way, "popen")) {
        copy_output(command);
    } else if (!strcmp(way, "spawn") || !strcmp(way, "run")) {
        check(!posix_spawn(&child, *step ? step : self, NULL, NULL, arguments, environ));
    } else if (!strcmp(way, "vfork")) {
        if ((child = vfork()) == 0) {
            execv(self, arguments);
            _exit(1);
        }
    } else if ((child = fork()) == 0) {
        prepare(step, argument);
        _exit(!strcmp(way, "fork") ? be_child() : execv(self, arguments));
    }
    int status;
    check(!child || (waitpid(child, &status, 0) == child && status == 0));
}

int main(int count, char **arguments)
{
    self = arguments[0];
    if (count > 1 && !strcmp(arguments[1], "child"))
        return be_child();
    /* Where Yama is in force, this lets a sibling attach. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        char words[3][512] = {""};
        sscanf(line, "%511s %511s %511s", words[0], words[1], words[2]);
        int numbers[] = {(int)strtol(words[1], NULL, 10), (int)strtol(words[2], NULL, 10)};
        if (!strcmp(words[0], "exec"))
            execl(self, self, (char *)NULL);
        else if (!strcmp(words[0], "self"))
            be_child();
        else if (!strcmp(words[0], "workers"))
            start_workers(numbers[0], numbers[1]);
        else if (!strcmp(words[0], "handler"))
            start_in_handler(words[1]);
        else if (!strcmp(words[0], "copy"))
            *(void *volatile *)keep(malloc(sizeof(void *))) = keep(free);
        else if (strcmp(words[0], "busy") != 0)
            start(words[0], words[1], words[2]);
        else if (fork() == 0)
            be_busy(numbers[0]);
    }
    return 0;
}
