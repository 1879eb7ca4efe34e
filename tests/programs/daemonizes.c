/*
 * Calls daemon(3), reports what that did, and reads its input to the end.
 * daemonizes KEEP [before|after], with a leak there.
 */
#include "keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static SITE void lose(const char *when, const char *now)
{
    for (int i = 0; when && strcmp(when, now) == 0 && i < 100; i++)
        keep(malloc(1000));
}

int main(int argc, char **argv)
{
    const char *when = argc > 2 ? argv[2] : NULL;
    int report = dup(STDOUT_FILENO);
    lose(when, "before");
    int result = daemon(atoi(argv[1]), atoi(argv[1]));
    lose(when, "after");
    char directory[4096];
    dprintf(report, "%d %d %s", result, getsid(0) == getpid(), getcwd(directory, sizeof directory));
    for (int fd = 0; fd < 3; fd++) {
        char link[32];
        char target[32] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        dprintf(report, " %d", readlink(link, target, 31) > 0 && !strcmp(target, "/dev/null"));
    }
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    return 0;
}
