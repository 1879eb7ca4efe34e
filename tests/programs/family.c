/*
 * A family of processes, each of which obeys the lines of its own named pipe and answers with its
 * pid. The first reads "0", and "fork N" makes a child that reads "N". It allocates only when told.
 */
#include "keep.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *held[1 << 16];
static size_t held_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int input;

SITE static void hold(size_t count, size_t size)
{
    while (count--)
        held[held_count++] = keep(malloc(size));
}

SITE static void store(size_t count, size_t size)
{
    while (count--)
        held[held_count++] = keep(calloc(1, size));
}

SITE static void lose(size_t count, size_t size)
{
    while (count--)
        keep(malloc(size));
    keep(NULL);
}

SITE static void map(size_t size)
{
    keep(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE static void spin(size_t ms)
{
    for (clock_t end = clock() + (clock_t)ms * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

SITE static void *lock_twice(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
    return keep(unused);
}

/* One at a time. Child number `large` holds a megabyte, and each of the others 100 bytes. */
SITE static void run_brief_children(size_t count, size_t large)
{
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        if (!child) {
            store(1, i == large ? 1000000 : 100);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}

static void answer(void)
{
    char line[16];
    if (write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "%d\n", getpid())) < 0)
        _exit(1);
}

/* Returns whether this process is to answer. */
static int obey(const char *word, char *rest)
{
    char *end;
    size_t count = strtoul(rest, &end, 10);
    size_t size = strtoul(end, NULL, 10);
    if (!strcmp(word, "hold"))
        hold(count, size);
    else if (!strcmp(word, "store"))
        store(count, size);
    else if (!strcmp(word, "lose"))
        lose(count, size);
    else if (!strcmp(word, "map"))
        map(count);
    else if (!strcmp(word, "spin"))
        spin(count);
    else if (!strcmp(word, "deadlock"))
        pthread_create(&(pthread_t){0}, NULL, lock_twice, NULL);
    else if (!strcmp(word, "brief"))
        run_brief_children(count, size);
    else if (!strcmp(word, "wait"))
        wait(NULL);
    else if (!strcmp(word, "exit"))
        exit(0);
    else if (!strcmp(word, "exec"))
        execl("/proc/self/exe", "family", rest, NULL);
    for (; !strcmp(word, "free") && count; count--)
        free(held[--held_count]);
    if (strcmp(word, "fork") != 0)
        return 1;
    if (fork())
        return 0;
    input = open(rest, O_RDWR | O_CLOEXEC);
    return 1;
}

int main(int count, char **arguments)
{
    input = open(count > 1 ? arguments[1] : "0", O_RDWR | O_CLOEXEC);
    answer();
    for (char line[64];;) {
        ssize_t size = read(input, line, sizeof line - 1);
        if (size <= 0)
            return 1;
        line[size - 1] = '\0';
        char *rest = line + strcspn(line, " ");
        if (*rest)
            *rest++ = '\0';
        if (obey(line, rest))
            answer();
    }
}
