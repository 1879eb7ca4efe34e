/* Puts memory in each kind of place, as its arguments say. "wait" prints a line and reads one. */
#include "keep.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define ANONYMOUS PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0

static char globals[8 * MIB];
static pthread_barrier_t stack_is_deep;

static void *touch(void *memory, size_t size)
{
    return keep(memset(keep(memory), 1, size));
}

SITE static void map_and_touch(void)
{
    touch(mmap(NULL, 64 * MIB, ANONYMOUS), 64 * MIB);
}

SITE static void reserve(void)
{
    keep(mmap(NULL, 1024 * MIB, ANONYMOUS));
}

SITE static char *map_small(void)
{
    return keep(mmap(NULL, 8 * MIB, ANONYMOUS));
}

SITE static void enlarge(void *memory)
{
    keep(mremap(memory, 8 * MIB, 24 * MIB, MREMAP_MAYMOVE));
}

SITE static void move_break(void)
{
    touch(sbrk(6 * MIB), 6 * MIB);
    if (brk((char *)sbrk(0) - 2 * MIB) < 0)
        abort();
}

static void reshape(void)
{
    char *holed = map_small();
    munmap(holed + MIB, 2 * MIB);
    if (munmap(holed + 1, MIB) == 0 || mremap(holed + 3 * MIB, MIB, 2 * MIB, 0) != MAP_FAILED)
        abort();
    enlarge(map_small());
    move_break();
}

/* Leaves 1 block in 64, so that the allocator can give nothing back. */
SITE static void fragment(void)
{
    enum { COUNT = 50000, SIZE = 1000 };
    static void *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = touch(malloc(SIZE), SIZE);
    for (size_t i = 0; i < COUNT - 1; i++) {
        if (i % 64)
            free(blocks[i]);
    }
}

SITE static void *use_stack(void *unused)
{
    char deep[4 * MIB];
    touch(deep, sizeof deep);
    pthread_barrier_wait(&stack_is_deep);
    pause();
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&stack_is_deep, NULL, 2);
    pthread_create(&thread, &attributes, use_stack, NULL);
    pthread_barrier_wait(&stack_is_deep);
}

SITE static void obey(const char *word)
{
    char line[64];
    if (!strcmp(word, "map"))
        map_and_touch();
    else if (!strcmp(word, "reserve"))
        reserve();
    else if (!strcmp(word, "reshape"))
        reshape();
    else if (!strcmp(word, "fragment"))
        fragment();
    else if (!strcmp(word, "large"))
        touch(malloc(256 * MIB), 32 * MIB);
    else if (!strcmp(word, "raw"))
        touch((void *)syscall(SYS_mmap, NULL, 16 * MIB, ANONYMOUS), 16 * MIB);
    else if (!strcmp(word, "stack"))
        start_thread();
    else if (!strcmp(word, "globals"))
        touch(globals, sizeof globals);
    else if (!strcmp(word, "fork") && fork() && wait(NULL) > 0)
        _exit(0);
    else if (!strcmp(word, "wait") && dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0)
        (void)!read(STDIN_FILENO, line, sizeof line);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    return 0;
}
