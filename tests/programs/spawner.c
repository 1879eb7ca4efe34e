/* Runs its argument through posix_spawn, vfork, fork, and exec with an empty environment. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char *arguments[] = {argv[argc - 1], NULL};
    pid_t child;
    if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) != 0)
        return 1;
    wait(NULL);
    if (vfork() == 0) {
        execv(arguments[0], arguments);
        _exit(1);
    }
    wait(NULL);
    if (fork() == 0) {
        execv(arguments[0], arguments);
        _exit(1);
    }
    wait(NULL);
    execv("/nonexistent", arguments);
    execve(arguments[0], arguments, (char *[]){NULL});
    return 1;
}
