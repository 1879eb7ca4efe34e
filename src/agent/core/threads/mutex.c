#include "agent/core/threads/mutex.h"

#include "agent/core/agent.h"
#include "agent/core/signal_x86_64.h"
#include "agent/core/syscall_x86_64.h"
#include "common/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

/* The other bits of a held lock tell its owner. */
enum { FREE = 0, HELD = 1, AWAITED = 2 };
enum { USES_BETWEEN_CHECKS = 128 };

#define NO_DEADLINE UINT64_MAX

static _Atomic bool keeps_handlers_out;

static uint32_t own_mark(void)
{
    static THREAD_LOCAL char anchor;
    return (uint32_t)((uintptr_t)&anchor >> 10 << 2) | HELD;
}

static void futex(struct mutex *mutex, int operation, long value, const struct timespec *timeout)
{
    syscall_directly(SYS_futex, (long)&mutex->state, operation, value, (long)timeout);
}

void mutex_keep_handlers_out(void)
{
    keeps_handlers_out = agent_runtime == RUNTIME_NATIVE;
}

void mutex_check_for_timeouts(void)
{
    if (agent_runtime == RUNTIME_NATIVE && !keeps_handlers_out &&
        (signal_current(SIGALRM) || signal_current(SIGVTALRM) || signal_current(SIGPROF)))
        mutex_keep_handlers_out();
}

/* Signals are not blocked during a wait: a collector may have stopped the owner, and want us too.
 */
static bool take(struct mutex *mutex, uint32_t mark, bool blocks)
{
    blocks |= atomic_load_explicit(&keeps_handlers_out, memory_order_relaxed);
    uint64_t signals = blocks ? signal_block_asynchronous() : 0;
    if (!atomic_compare_exchange_strong(&mutex->state, &(uint32_t){FREE}, mark)) {
        if (blocks)
            signal_set_mask(signals);
        return false;
    }
    mutex->has_blocked = blocks;
    mutex->signals = signals;
    return true;
}

static bool await(struct mutex *mutex, uint64_t deadline_ns, bool blocks)
{
    do {
        uint32_t old = atomic_load(&mutex->state);
        if (!old || !atomic_compare_exchange_strong(&mutex->state, &old, old | AWAITED))
            continue;
        uint64_t now_ns = deadline_ns == NO_DEADLINE ? 0 : clock_now_ns();
        if (now_ns >= deadline_ns)
            return false;
        struct timespec left = clock_timespec(deadline_ns - now_ns);
        futex(mutex, FUTEX_WAIT_PRIVATE, old | AWAITED, deadline_ns == NO_DEADLINE ? NULL : &left);
    } while (!take(mutex, own_mark() | AWAITED, blocks));
    return true;
}

bool mutex_try_lock(struct mutex *mutex)
{
    return take(mutex, own_mark(), false);
}

void mutex_lock(struct mutex *mutex)
{
    if (!mutex_try_lock(mutex))
        await(mutex, NO_DEADLINE, false);
}

void mutex_lock_without_signals(struct mutex *mutex)
{
    if (!take(mutex, own_mark(), true))
        await(mutex, NO_DEADLINE, true);
}

bool mutex_lock_within(struct mutex *mutex, uint64_t patience_ns)
{
    return mutex_try_lock(mutex) || await(mutex, clock_now_ns() + patience_ns, false);
}

void mutex_unlock(struct mutex *mutex)
{
    bool has_blocked = mutex->has_blocked;
    uint64_t signals = mutex->signals;
    bool is_time_to_check = ++mutex->uses % USES_BETWEEN_CHECKS == 0;
    if (atomic_exchange(&mutex->state, FREE) & AWAITED)
        futex(mutex, FUTEX_WAKE_PRIVATE, 1, NULL);
    if (has_blocked)
        signal_set_mask(signals);
    else if (is_time_to_check)
        mutex_check_for_timeouts();
}

bool mutex_is_own(const struct mutex *mutex)
{
    return (atomic_load(&mutex->state) & ~(uint32_t)AWAITED) == own_mark();
}

bool mutex_abandon(struct mutex *mutex)
{
    bool is_own = mutex_is_own(mutex);
    if (is_own)
        atomic_store(&mutex->state, FREE);
    /* The thread may also have been about to wake a waiter, or have been woken in place of one. */
    futex(mutex, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
    return is_own;
}
