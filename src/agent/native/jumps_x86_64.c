/* Hooks on the jumps by which a signal handler can leave another hook, and on changes of stack. */
#include "common/glibc/jumps_x86_64.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/threads/escape.h"
#include "agent/core/threads/thread.h"
#include "agent/native/locks/waits.h"
#include "agent/native/signal_stacks.h"

#include <ucontext.h>

#define JUMPS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

#define DECLARE(name) static void (*real_##name)(void *buffer, int value);
#define FIND(name) real_##name = dynsym_next(#name);

JUMPS(DECLARE)
static int (*real_setcontext)(const ucontext_t *to);
static int (*real_swapcontext)(ucontext_t *from, const ucontext_t *to);

/* Also called by a hook that comes before the agent has started. */
static void find(void)
{
    JUMPS(FIND)
    FIND(setcontext)
    FIND(swapcontext)
}

const struct agent_part jumps_part = {.find = find};

#define DEFINE_HOOK(name)                                                                          \
    EXPORT void hook_##name(void *buffer, int value) __asm__(#name);                               \
    void hook_##name(void *buffer, int value)                                                      \
    {                                                                                              \
        if (UNLIKELY(!real_##name))                                                                \
            find();                                                                                \
        if (UNLIKELY(thread_slot.state != THREAD_OUTSIDE))                                         \
            escape_before_jump(glibc_jump_stack_pointer(buffer), false);                           \
        if (UNLIKELY(wait_pending))                                                                \
            wait_before_jump(glibc_jump_stack_pointer(buffer));                                    \
        real_##name(buffer, value);                                                                \
    }

JUMPS(DEFINE_HOOK)

static void before_switch(const ucontext_t *to)
{
    if (UNLIKELY(!real_swapcontext))
        find();
    /* Only in a context from makecontext does the stack pointer agree with `uc_stack`. */
    if ((uintptr_t)to->uc_mcontext.gregs[REG_RSP] - (uintptr_t)to->uc_stack.ss_sp <
        to->uc_stack.ss_size) {
        own_stack_note_other(to->uc_stack.ss_sp);
        if (thread_slot.state == THREAD_OUTSIDE)
            signal_stacks_prepare_for(to->uc_stack.ss_size);
    }
    if (UNLIKELY(thread_slot.state != THREAD_OUTSIDE))
        escape_before_jump((uintptr_t)to->uc_mcontext.gregs[REG_RSP], true);
}

EXPORT int setcontext(const ucontext_t *to)
{
    before_switch(to);
    if (UNLIKELY(wait_pending))
        wait_before_jump((uintptr_t)to->uc_mcontext.gregs[REG_RSP]);
    return real_setcontext(to);
}

EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    before_switch(to);
    return real_swapcontext(from, to);
}
