/*
 * A malloc for one thread that never frees. With RAW it maps its memory past libc, and with STATIC
 * its memory is a variable. With KEEPS_LAST one of its variables points at its latest block.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIZE = 64 << 20, HEADER = 16 };

static char *arena;
static size_t used;
size_t freed; /* or the compiler may drop the calls of free */
void *last_block;

void *malloc(size_t size)
{
    enum { FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };
#ifdef STATIC
    static _Alignas(HEADER) char memory[SIZE];
    arena = memory;
#elif defined(RAW)
    arena =
        arena ? arena : (char *)syscall(SYS_mmap, 0L, SIZE, PROT_READ | PROT_WRITE, FLAGS, -1, 0L);
#else
    arena = arena ? arena : mmap(NULL, SIZE, PROT_READ | PROT_WRITE, FLAGS, -1, 0);
#endif
    size = (size + HEADER - 1) & -(size_t)HEADER;
    if (size > SIZE - HEADER - used)
        return NULL;
    char *block = arena + used + HEADER;
    ((size_t *)block)[-1] = size;
    used += HEADER + size;
#ifdef KEEPS_LAST
    last_block = block;
#endif
    return block;
}

void free(void *block)
{
    freed += block != NULL;
}

size_t malloc_usable_size(void *block)
{
    return block ? ((size_t *)block)[-1] : 0;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    size_t old = block ? ((size_t *)block)[-1] : 0;
    return moved && block ? memcpy(moved, block, old < size ? old : size) : moved;
}
