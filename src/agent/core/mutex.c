#include "agent/core/mutex.h"

#include "agent/core/syscall_x86_64.h"
#include "common/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { FREE, HELD, AWAITED };

static void futex(struct mutex *mutex, int operation, long value, const struct timespec *timeout)
{
    syscall_directly(SYS_futex, (long)&mutex->state, operation, value, (long)timeout);
}

bool mutex_try_lock(struct mutex *mutex)
{
    return atomic_compare_exchange_strong(&mutex->state, &(uint32_t){FREE}, HELD);
}

void mutex_lock(struct mutex *mutex)
{
    if (mutex_try_lock(mutex))
        return;
    while (atomic_exchange(&mutex->state, AWAITED) != FREE)
        futex(mutex, FUTEX_WAIT_PRIVATE, AWAITED, NULL);
}

bool mutex_lock_within(struct mutex *mutex, uint64_t patience_ns)
{
    if (mutex_try_lock(mutex))
        return true;
    uint64_t deadline_ns = clock_now_ns() + patience_ns;
    while (atomic_exchange(&mutex->state, AWAITED) != FREE) {
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= deadline_ns)
            return false;
        struct timespec left = clock_timespec(deadline_ns - now_ns);
        futex(mutex, FUTEX_WAIT_PRIVATE, AWAITED, &left);
    }
    return true;
}

void mutex_unlock(struct mutex *mutex)
{
    if (atomic_exchange(&mutex->state, FREE) == AWAITED)
        futex(mutex, FUTEX_WAKE_PRIVATE, 1, NULL);
}
