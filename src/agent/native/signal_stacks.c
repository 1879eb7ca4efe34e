#include "agent/native/signal_stacks.h"

#include "agent/core/budget.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/sampling/sampling.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "agent/native/processes/confinement.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's handlers with SA_ONSTACK run there too, so it is no smaller than what they had. */
enum { STACK_SIZE = 64 * 1024, GROWTH = 4 };

static __typeof__(sigaltstack) *real_sigaltstack;

/* Under the definitions lock. */
static PER_IMAGE char *unused;
static PER_IMAGE size_t unused_count, total_count;

static THREAD_LOCAL bool is_prepared;
static THREAD_LOCAL const void *lent;

/* Unlike the agent's other memory, it is inherited: a handler may fork. */
static void *carve(void)
{
    size_t count = 1 + total_count / GROWTH;
    if (!unused_count && budget_is_ample() && budget_take(count * STACK_SIZE)) {
        unused = mmap(NULL, count * STACK_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        if (unused == MAP_FAILED)
            budget_give_back(count * STACK_SIZE);
        else
            total_count += unused_count = count;
    }
    return unused_count ? unused + --unused_count * STACK_SIZE : NULL;
}

static void lend(void *argument)
{
    struct thread *thread = argument;
    stack_t present;
    if (syscall(SYS_sigaltstack, NULL, &present) < 0 || !(present.ss_flags & SS_DISABLE))
        return;
    definitions_lock();
    if (!thread->signal_stack)
        thread->signal_stack = carve();
    definitions_unlock();
    lent = thread->signal_stack;
    if (lent)
        syscall(SYS_sigaltstack, &(stack_t){thread->signal_stack, 0, STACK_SIZE}, NULL);
}

void signal_stacks_prepare_for(size_t stack_size)
{
    /* A detach could not take it back, and a filter is not checked for this system call. */
    if (is_prepared || stack_size > STACK_SIZE || !sampling_is_running() ||
        agent_settings.attached || confinement_has_filter())
        return;
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    is_prepared = true;
    struct host_state host = host_save();
    side_stack_run(lend, thread);
    host_restore(host);
    thread_leave();
}

static void prepare_thread(void)
{
    uintptr_t position = (uintptr_t)__builtin_frame_address(0);
    if (agent_runtime == RUNTIME_NATIVE)
        signal_stacks_prepare_for(own_stack_room(position));
}

/* Also called by a hook that comes before the agent has started. */
static void find(void)
{
    real_sigaltstack = dynsym_next("sigaltstack");
}

const struct agent_part signal_stacks_part = {.find = find, .thread_begins = prepare_thread};

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (UNLIKELY(!real_sigaltstack))
        find();
    int result = real_sigaltstack(stack, old);
    if (result == 0 && stack)
        own_stack_note_other(stack->ss_sp);
    if (result == 0 && old && lent && old->ss_sp == lent)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}
