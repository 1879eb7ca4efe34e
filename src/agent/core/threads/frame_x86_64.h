/* Marks on the current function's frame, which cost no more than a plain store. */
#ifndef AGENT_CORE_THREADS_FRAME_X86_64_H
#define AGENT_CORE_THREADS_FRAME_X86_64_H

/* Stores the low 32 bits of the stack pointer. */
#define FRAME_STORE_POSITION(variable) __asm__ volatile("movl %%esp, %0" : "=m"(variable))

/* Has an unwinder call the hidden `function` as it passes. 0x1b is a 32-bit relative address. */
#define FRAME_SET_PERSONALITY(function) __asm__ volatile(".cfi_personality 0x1b, " #function)

#endif
