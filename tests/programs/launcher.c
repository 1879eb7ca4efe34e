/* Runs a program in the way that is named, and waits for it: launcher [cleared-]WAY PROGRAM */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

static int use_shell(const char *way, const char *command)
{
    if (strcmp(way, "system") == 0)
        return WEXITSTATUS(system(command));
    if (strcmp(way, "popen") == 0) {
        FILE *output = popen(command, "r");
        for (int byte; (byte = getc(output)) != EOF;)
            putchar(byte);
        return WEXITSTATUS(pclose(output));
    }
    char words[4096];
    wordexp_t result;
    snprintf(words, sizeof words, "$(%s)", command);
    int rc = wordexp(words, &result, 0);
    wordfree(&result);
    return rc;
}

static void exec_without_libc(char **arguments)
{
    long number = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments), "d"(environ)
                     : "rcx", "r11", "memory");
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    char **arguments = argv + argc - 1;
    if (strncmp(way, "cleared-", strlen("cleared-")) == 0) {
        way += strlen("cleared-");
        clearenv();
    }
    if (strcmp(way, "spawn") == 0)
        posix_spawn(NULL, arguments[0], NULL, NULL, arguments, environ);
    else if (strcmp(way, "exec") == 0)
        execv(arguments[0], arguments);
    else if (strcmp(way, "raw-exec") == 0)
        exec_without_libc(arguments);
    else if (strcmp(way, "fexecve") == 0)
        fexecve(open(arguments[0], O_RDONLY), arguments, environ);
    else if (strcmp(way, "vfork") == 0 || strcmp(way, "fork") == 0) {
        if ((way[0] == 'v' ? vfork() : fork()) == 0) {
            execv(arguments[0], arguments);
            _exit(0);
        }
    } else if (strcmp(way, "syscall") == 0) {
        if (vfork() == 0)
            _exit((int)syscall(SYS_execve, arguments[0], arguments, environ));
    } else if (strcmp(way, "fork-without-descriptors") == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0});
        if (fork() == 0)
            _exit(0);
    } else
        return use_shell(way, arguments[0]);
    wait(NULL);
    return 0;
}
