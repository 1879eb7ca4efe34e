/*
 * A forking server. Its workers each hold 1 MiB more than the one before, and each line of its
 * input becomes the title of the first process, which answers with its pid.
 */
#include "keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *title;
static size_t room;

static void set_title(const char *text)
{
    memset(title, 0, room);
    snprintf(title, room, "%s", text);
}

SITE static void serve(size_t size)
{
    memset(keep(malloc(size)), 1, size);
}

/* The arguments are the number of workers, and some room for titles. */
int main(int argc, char **argv)
{
    int workers = atoi(argv[1]);
    title = argv[0];
    room = (size_t)(strchr(argv[argc - 1], '\0') - title);
    int ready[2];
    int stop[2];
    char line[256];
    if (pipe(ready) < 0 || pipe(stop) < 0)
        return 1;
    for (int i = 0; i <= workers; i++) {
        if (fork() == 0) {
            snprintf(line, sizeof line, i ? "titled: worker %d" : "titled: logger", i);
            set_title(line);
            if (i)
                serve((size_t)i << 20);
            close(stop[1]);
            return write(ready[1], "", 1) != 1 || read(stop[0], line, 1) != 0;
        }
        if (read(ready[0], line, 1) != 1)
            return 1;
    }
    for (dprintf(1, "%d\n", getpid()); fgets(line, sizeof line, stdin);
         dprintf(1, "%d\n", getpid()))
        set_title(strtok(line, "\n"));
    close(stop[1]);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
