/* What glibc's setjmp saves. It holds from 2.31 to 2.41. */
#ifndef COMMON_GLIBC_JUMPS_X86_64_H
#define COMMON_GLIBC_JUMPS_X86_64_H

#include <stdint.h>

/* The seventh word, after an exclusive or with the thread's pointer guard and a rotation. */
static inline uintptr_t glibc_jump_stack_pointer(const void *buffer)
{
    uintptr_t word = ((const uintptr_t *)buffer)[6];
    __asm__("ror $17, %0; xor %%fs:0x30, %0" : "+r"(word));
    return word;
}

#endif
