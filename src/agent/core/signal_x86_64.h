/* What a handler of one of glibc's own signals needs, and glibc does not offer. */
#ifndef AGENT_CORE_SIGNAL_X86_64_H
#define AGENT_CORE_SIGNAL_X86_64_H

#include "common/unwind/interrupted_x86_64.h"

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* The handler that the signal has now; NULL if it has none. */
signal_handler *signal_current(int number);
/* The handler runs with every signal blocked. */
bool signal_install(int number, signal_handler *handler);
/* In this thread. */
void signal_unblock(int number);
/* Blocks all but faults and glibc's own signals, and returns the mask as it was. */
uint64_t signal_block_asynchronous(void);
/* Also the two that glibc keeps for itself, one of which samples. */
uint64_t signal_block_with_glibcs(void);
void signal_set_mask(uint64_t mask);

struct unwind_registers signal_registers(const ucontext_t *context);
/*
 * Our signals wake no thread. But one can meet a thread that ptrace has woken, and make its system
 * call fail with EINTR. This has that call go on. For a sleep that the kernel can resume, it leaves
 * the handler at once and does not return.
 */
void signal_undo_interruption(ucontext_t *context);

/* `top` is the end of the other stack, aligned to 16 bytes. */
void signal_call_on_stack(void *argument, void (*work)(void *argument), void *top);

#endif
