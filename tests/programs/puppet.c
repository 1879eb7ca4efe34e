/* Does what each line of its input says, and answers with its pid when that is done. */
#include "agent/api/tapline.h"
#include "common/linux.h"
#include "keep.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_HELD = 1 << 20 };

static void *held[MAX_HELD];
static size_t held_count;
static char arena[1 << 16];

SITE static void hold(size_t count, size_t size)
{
    while (count-- && held_count < MAX_HELD)
        held[held_count++] = keep(malloc(size));
}

SITE static void churn(size_t count, size_t size)
{
    while (count--)
        free(keep(malloc(size)));
}

SITE static void *in_thread(void *name)
{
    pthread_setname_np(pthread_self(), name);
    return keep(malloc(4242));
}

SITE static void use_pool(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        tapline_pool_alloc("arena", arena + i * size, size);
    tapline_pool_free("arena", arena);
}

/* The child takes over the conversation. */
static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child)
        waitpid(child, NULL, 0);
}

static void obey(const char *word, char *rest)
{
    char *end;
    size_t count = strtoul(rest, &end, 10);
    size_t size = strtoul(end, NULL, 10);
    pthread_t thread;
    if (!strcmp(word, "hold"))
        hold(count, size);
    else if (!strcmp(word, "churn"))
        churn(count, size);
    else if (!strcmp(word, "free"))
        while (count-- && held_count)
            free(held[--held_count]);
    else if (!strcmp(word, "thread") && pthread_create(&thread, NULL, in_thread, rest) == 0)
        pthread_join(thread, NULL);
    else if (!strcmp(word, "pool"))
        use_pool(count, size);
    else if (!strcmp(word, "reset"))
        tapline_pool_reset("arena");
    else if (!strcmp(word, "enable"))
        tapline_enable(rest);
    else if (!strcmp(word, "disable"))
        tapline_disable(rest);
    else if (!strcmp(word, "heapshot"))
        tapline_heapshot(rest);
    else if (!strcmp(word, "fork"))
        fork_and_wait();
    else if (!strcmp(word, "exec"))
        execl(rest, rest, (char *)NULL);
    else if (!strcmp(word, "system") && system(rest) != 0)
        abort();
    else if (!strcmp(word, "closefrom"))
        syscall(SYS_close_range, 3, ~0U, 0);
    else if (!strcmp(word, "raise"))
        raise((int)count);
    else if (!strcmp(word, "exit"))
        _exit((int)count);
}

int main(void)
{
    /* Without stdio, whose buffers would add to the figures. */
    for (char line[256];;) {
        int length = snprintf(line, sizeof line, "%d\n", getpid());
        ssize_t size = write(STDOUT_FILENO, line, (size_t)length) < 0
                           ? 0
                           : read(STDIN_FILENO, line, sizeof line);
        if (size <= 0)
            return 0;
        line[size - 1] = '\0';
        char *rest = line + strcspn(line, " ");
        if (*rest)
            *rest++ = '\0';
        obey(line, rest);
    }
}
