/* Prints its pid, and then the number and the value of each signal. The value -1 makes it signal
 * its parent, and -2 its group. The signals that its arguments name keep their usual effect. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t awaited;
    sigfillset(&awaited);
    for (int i = 1; i < argc; i++)
        sigdelset(&awaited, (int)strtol(argv[i], NULL, 10));
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (;;) {
        siginfo_t info;
        if (sigwaitinfo(&awaited, &info) < 0)
            continue;
        int value = info.si_code == SI_QUEUE ? info.si_value.sival_int : 0;
        if (value < 0)
            kill(value == -1 ? getppid() : 0, info.si_signo);
        else
            dprintf(STDOUT_FILENO, "%d %d\n", info.si_signo, value);
    }
}
