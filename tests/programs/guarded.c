/*
 * Threads on stacks that lie side by side in one mapping, each above a guard, as glibc 2.42 makes
 * them. Like glibc, it uses guard regions where the kernel has them (Linux 6.13), and else takes
 * the access away. Each argument is a step. After the step guard=SIZE, glibc makes the stacks.
 */
#include "keep.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, STACK = 256 << 10, STACKS = 8, INSTALL_GUARD = 102, LARGE = 32 << 20 };

static char *stacks;
static size_t stacks_used;
static long glibcs_guard_size = -1;
#ifdef ALIGNMENT
__thread char aligned_storage[100] __attribute__((aligned(ALIGNMENT)));
#endif
static pthread_barrier_t started;
static void *volatile kept[2];

static void guard(char *page)
{
    if (madvise(page, PAGE, INSTALL_GUARD) < 0 && mprotect(page, PAGE, PROT_NONE) < 0)
        abort();
}

static pthread_t start(void *(*run)(void *unused))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (glibcs_guard_size >= 0) {
        /* A larger size each time keeps glibc from using a stack again. */
        static size_t size = STACK;
        pthread_attr_setstacksize(&attributes, size *= 2);
        pthread_attr_setguardsize(&attributes, (size_t)glibcs_guard_size);
    } else {
        char *bottom = stacks + stacks_used++ * STACK;
        guard(bottom);
        pthread_attr_setstack(&attributes, bottom + PAGE, STACK - PAGE);
    }
    if (pthread_create(&thread, &attributes, run, NULL) != 0)
        abort();
    return thread;
}

/* The pointer stays far down the stack, where nothing overwrites it. */
static SITE void lose_deep_down(size_t size)
{
    void *volatile slots[1000];
    slots[0] = malloc(size);
    keep((void *)slots);
}

static void *lose_and_end(void *unused)
{
    lose_deep_down(100);
    return unused;
}

static SITE void *lose_and_stay(void *unused)
{
    void *volatile held = malloc(77);
    lose_deep_down(3000);
    pthread_barrier_wait(&started);
    while (held)
        pause();
    return unused;
}

static SITE void *work(void *unused)
{
    free(keep(malloc(100)));
    return unused;
}

/* Its only pointer is in the mapping of the stacks, above the last. */
static SITE void keep_above(void)
{
    *(void *volatile *)(stacks + stacks_used * STACK + PAGE) = malloc(55);
}

/* As a coroutine's stack may be: a block with a guard, and a pointer behind that. */
static SITE void keep_behind_guard(void)
{
    char *block = aligned_alloc(PAGE, 3 * (size_t)PAGE);
    guard(block + PAGE);
    *(void *volatile *)(block + 2 * (size_t)PAGE) = malloc(66);
    kept[0] = block;
}

static SITE void fill_stack(void)
{
    char bytes[STACK / 2];
    keep(memset(bytes, 1, sizeof bytes));
}

static void *fill_and_stay(void *unused)
{
    fill_stack();
    return lose_and_stay(unused);
}

int main(int argc, char **argv)
{
    /* As glibc's own, this call passes no hook. */
    stacks = (char *)syscall(SYS_mmap, NULL, (size_t)STACKS * STACK, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    pthread_barrier_init(&started, NULL, 2);
    for (char **step = argv + 1; step < argv + argc; step++) {
        bool fills = !strcmp(*step, "fill");
        if (!strcmp(*step, "work") || !strcmp(*step, "lose")) {
            pthread_join(start(**step == 'w' ? work : lose_and_end), NULL);
        } else if (!strcmp(*step, "stay") || fills) {
            start(fills ? fill_and_stay : lose_and_stay);
            pthread_barrier_wait(&started);
        } else if (!strncmp(*step, "guard=", 6)) {
            glibcs_guard_size = strtol(*step + 6, NULL, 10);
        } else if (!strcmp(*step, "keep")) {
            keep_above();
            keep_behind_guard();
        } else if (!strcmp(*step, "large")) {
            kept[1] = keep(memset(keep(malloc(LARGE)), 1, LARGE));
        } else if (!strcmp(*step, "wait")) {
            printf("%d\n", getpid());
            fflush(stdout);
            getchar();
        }
    }
    return 0;
}
