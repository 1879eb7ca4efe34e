/*
 * Changes its memory and its threads under those who read /proc, as its arguments say. "wait"
 * prints its pid and reads a line; "peak" prints the kernel's peak RSS.
 */
#include "keep.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static char **words;
static pthread_t main_thread;
static pthread_barrier_t stack_is_deep;

static void *touch(void *memory, size_t size)
{
    return keep(memset(keep(memory), 1, size));
}

static char *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static pthread_t start(void *(*work)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    if (pthread_create(&thread, attributes, work, NULL))
        abort();
    return thread;
}

SITE static void *grow(void *unused)
{
    for (int i = 0; i < 3000; i++) {
        touch(malloc(20000), 20000);
        usleep(50);
    }
    return unused;
}

/* Back and forth across the address space, so that a reader may meet it twice or never. */
static void *move(void *unused)
{
    /* Both far from where the kernel maps, or a move could replace what has filled the hole. */
    char *places[] = {(char *)(1UL << 32), (char *)(1UL << 33)};
    char *first = touch(map(32 * MIB), 32 * MIB);
    keep(mremap(first, 32 * MIB, 32 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, places[1]));
    for (unsigned i = 0;; i++)
        keep(mremap(places[~i & 1], 32 * MIB, 32 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
                    places[i & 1]));
    return unused;
}

SITE static void *use_stack(void *unused)
{
    char deep[4 * MIB];
    touch(deep, sizeof deep);
    pthread_barrier_wait(&stack_is_deep);
    pause();
    return unused;
}

static void start_stacks(size_t guard)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 5 * MIB);
    pthread_attr_setguardsize(&attributes, guard);
    pthread_barrier_init(&stack_is_deep, NULL, 4);
    for (int i = 0; i < 3; i++)
        start(use_stack, &attributes);
    pthread_barrier_wait(&stack_is_deep);
}

SITE static void lose(void)
{
    touch(malloc(12345), 12345);
}

SITE static void await_line(void)
{
    char line[64];
    if (dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0)
        (void)!read(STDIN_FILENO, line, sizeof line);
}

static void print_peak(void)
{
    char line[256];
    FILE *status = fopen("/proc/thread-self/status", "r");
    while (fgets(line, sizeof line, status)) {
        if (!strncmp(line, "VmHWM:", 6))
            dprintf(STDOUT_FILENO, "%ld\n", strtol(line + 6, NULL, 10) * 1024);
    }
    fclose(status);
}

static void *obey(void *unused)
{
    if (!pthread_equal(pthread_self(), main_thread))
        pthread_join(main_thread, NULL);
    for (const char *word; (word = *++words);) {
        if (!strcmp(word, "orphan")) {
            start(obey, NULL);
            pthread_exit(NULL);
        } else if (!strcmp(word, "grow")) {
            pthread_join(start(grow, NULL), NULL);
        } else if (!strcmp(word, "move")) {
            start(move, NULL);
        } else if (!strcmp(word, "spike")) {
            munmap(touch(map(80 * MIB), 80 * MIB), 80 * MIB);
        } else if (!strncmp(word, "guard=", 6)) {
            start_stacks(strtoul(word + 6, NULL, 10));
        } else if (!strcmp(word, "lose")) {
            lose();
        } else if (!strcmp(word, "wait")) {
            await_line();
        } else if (!strcmp(word, "peak")) {
            print_peak();
        } else if (!strcmp(word, "vfork")) {
            if (!vfork()) /* NOLINT(*vfork) */
                _exit(0);
        } else if (!strcmp(word, "exec")) {
            execl("/bin/true", "true", NULL);
        } else if (!strcmp(word, "_exit")) {
            _exit(0);
        } else if (!strcmp(word, "kill")) {
            raise(SIGKILL);
        }
    }
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argc;
    words = argv;
    main_thread = pthread_self();
    obey(NULL);
}
