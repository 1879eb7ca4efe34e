/* An allocator whose mi_malloc begins with FIRST. The function after it has NEIGHBOUR. */
#include "../keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

__thread int calls;
long counter;

const char message[] = "mimalloc: "; /* by which the real one is known */

void *mi_malloc(size_t size);

#ifndef FIRST
#define FIRST ""
#define NEIGHBOUR ""
#endif

SITE void *obtain(size_t size)
{
    if (!++calls)
        madvise(NULL, 0, MADV_DONTNEED);
    return keep(malloc(size + 1));
}

__asm__(".text\n"
        "nothing: ret\n"
        ".type mi_malloc, @function\n"
        ".globl mi_malloc\n"
        "mi_malloc:\n"
        ".cfi_startproc\n" FIRST "\n"
        "2: .byte 0xe9\n" /* a jump in its long form */
        ".long obtain - . - 4\n"
        ".cfi_endproc\n"
        ".size mi_malloc, . - mi_malloc\n"
        ".type neighbour, @function\n"
        "neighbour:\n" NEIGHBOUR "\n"
        "ret\n"
        ".size neighbour, . - neighbour");

SITE static void work(void)
{
    for (size_t size = 0; size < 10; size++)
        keep(mi_malloc(size));
}

int main(void)
{
    work();
    printf("%d %ld\n", calls, counter);
    return 0;
}
