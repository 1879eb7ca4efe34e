/*
 * Loses and keeps blocks in the ways that depend on the allocator. Its arguments are steps. A block
 * from a function named lose_... is lost, and every other is kept.
 */
#include "../keep.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 20000, LARGE = 3 << 20, THREADS = 4, MARGIN = 4 << 20 };

void *kept[64];
void *_Atomic set_aside;
static size_t kept_count;

/*
 * An int that is stored over half of an old pointer makes an address near a multiple of 4 GiB, and
 * stacks have such words. So a block that lies there is kept, and another is taken.
 */
static bool is_set_aside(void **block, size_t size)
{
    if (((uintptr_t)block - MARGIN) >> 32 == ((uintptr_t)block + size + MARGIN) >> 32)
        return false;
    *block = atomic_exchange(&set_aside, (void *)block);
    return true;
}

#define ALLOCATOR(name)                                                                            \
    SITE static void *name(size_t size)                                                            \
    {                                                                                              \
        void *block;                                                                               \
        while (is_set_aside(block = keep(malloc(size)), size))                                     \
            continue;                                                                              \
        return block;                                                                              \
    }

ALLOCATOR(keep_reused)
ALLOCATOR(keep_in_slack)
ALLOCATOR(keep_in_break)
ALLOCATOR(keep_in_mapping)
ALLOCATOR(lose_after_cache)
ALLOCATOR(lose_behind_freed)
ALLOCATOR(lose_behind_reused)
ALLOCATOR(lose_each_size)
ALLOCATOR(lose_vast)
ALLOCATOR(lose_in_thread)
ALLOCATOR(lose_in_child)

SITE static void free_all(void **blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

/* The addresses of these blocks have been through the thread's cache and the shared ones. */
SITE static void through_caches(void *(*lose)(size_t))
{
    void **blocks = keep(malloc(MANY * sizeof *blocks));
    for (size_t i = 0; i < MANY; i++)
        blocks[i] = keep(malloc(48));
    free_all(blocks, MANY);
    for (size_t i = 0; i < MANY; i++)
        blocks[i] = lose(48);
    free(keep((void *)blocks));
}

SITE static void fill_and_free(size_t size, void *(*lose)(size_t))
{
    void **table = keep(malloc(size));
    for (size_t i = 0; i < 10; i++)
        table[size / sizeof *table / 10 * i + 2] = lose(40);
    free(keep((void *)table));
}

SITE static void reuse(void)
{
    for (size_t size = 400; size <= LARGE; size *= 9) {
        fill_and_free(size, lose_behind_reused);
        kept[kept_count++] = keep_reused(size);
        void *small = keep_reused(8);
        fill_and_free(size, lose_behind_reused);
        kept[kept_count++] = keep(realloc(small, size));
    }
}

/* An allocator's records point at the first block of each run of pages. */
SITE static void each_size(void)
{
    for (size_t size = 8; size < 80 << 20; size += size / 2)
        lose_each_size(size);
    for (size_t size = 400; size <= LARGE; size *= 9)
        fill_and_free(size, lose_behind_freed);
}

SITE static void in_slack(void)
{
    void **table = keep(malloc(1030));
    table[malloc_usable_size((void *)table) / sizeof *table - 1] = keep_in_slack(70);
    kept[kept_count++] = (void *)table;
}

/* The program's pages come to lie between the allocator's, and where those have been. */
SITE static void in_own_memory(void)
{
    *(void **)sbrk(4096) = keep_in_break(80);
    for (int i = 0; i < 8; i++) {
        free(keep(malloc(200 << 20)));
        void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = keep_in_mapping(90);
    }
}

static void *work(void *unused)
{
    through_caches(lose_in_thread);
    return unused;
}

SITE static void in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

SITE static void in_child(void)
{
    if (fork()) {
        wait(NULL);
        exit(0);
    }
    through_caches(lose_in_child);
}

SITE static void forget(void)
{
    char rubbish[32768];
    memset(keep(rubbish), 0, sizeof rubbish);
    keep(rubbish);
}

static void take_step(const char *step)
{
    if (!strcmp(step, "caches"))
        through_caches(lose_after_cache);
    else if (!strcmp(step, "reuse"))
        reuse();
    else if (!strcmp(step, "sizes"))
        each_size();
    else if (!strcmp(step, "vast"))
        lose_vast((size_t)1100 << 20);
    else if (!strcmp(step, "slack"))
        in_slack();
    else if (!strcmp(step, "own"))
        in_own_memory();
    else if (!strcmp(step, "threads"))
        in_threads();
    else if (!strcmp(step, "fork"))
        in_child();
    else
        abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        take_step(argv[i]);
        forget();
    }
    return 0;
}
