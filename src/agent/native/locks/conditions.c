/*
 * Hooks on waits for condition variables and semaphores. Most are idle, but some libraries build
 * locks from them, which only the names on the waiter's stack can tell.
 */
#include "agent/core/modules/optional.h"
#include "agent/native/locks/holders.h"
#include "agent/native/locks/waits.h"
#include "common/glibc/threads.h"

#include <threads.h>

/* Without libpthread there is no other thread to wait for. */
#define DECLARE(name) OPTIONAL_FUNCTION(name, name, 0)

DECLARE(pthread_cond_wait)
DECLARE(pthread_cond_timedwait)
DECLARE(pthread_cond_clockwait)
DECLARE(cnd_wait)
DECLARE(cnd_timedwait)
DECLARE(sem_wait)
DECLARE(sem_timedwait)
DECLARE(sem_clockwait)

/* The wait lets go of the mutex and takes it again, unseen by the hooks on mutexes. */
static bool begin_condition(const struct wait *wait, const uint64_t *frame)
{
    if (UNLIKELY(holders_are_wanted(wait->lock)) && holders_releasing(wait->lock))
        holders_released((struct lock_call){0}, frame);
    return wait_begin(wait, frame);
}

static void end_condition(const struct wait *wait, bool was_woken)
{
    wait_end(wait, was_woken);
    if (UNLIKELY(holders_are_wanted(wait->lock)))
        holders_taken(wait->lock);
}

#define FRAME __builtin_frame_address(0)

/* Known by its mutex: a lock may have several conditions, and begins with its one mutex. */
#define CONDITION_HOOK(hook, name, flags, parameters, arguments)                                   \
    EXPORT int hook parameters                                                                     \
    {                                                                                              \
        struct wait wait = {mutex, LOCK_CONDITION, flags, NULL};                                   \
        bool recorded = waits_thread() && begin_condition(&wait, FRAME);                           \
        WAIT_END_IF_UNWOUND();                                                                     \
        int result = real_##name arguments;                                                        \
        if (recorded)                                                                              \
            end_condition(&wait, result == 0);                                                     \
        return result;                                                                             \
    }

/* glibc has older versions of these two, for another layout. Their callers must not come here. */
__asm__(".symver hook_cond_wait, pthread_cond_wait@" GLIBC_CONDITION_VERSION);
__asm__(".symver hook_cond_timedwait, pthread_cond_timedwait@" GLIBC_CONDITION_VERSION);

/* clang-format off */
CONDITION_HOOK(hook_cond_wait, pthread_cond_wait, 0,
               (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex))
CONDITION_HOOK(hook_cond_timedwait, pthread_cond_timedwait, LOCK_TIMED,
               (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *time),
               (condition, mutex, time))
CONDITION_HOOK(pthread_cond_clockwait, pthread_cond_clockwait, LOCK_TIMED,
               (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                const struct timespec *time), (condition, mutex, clock, time))
CONDITION_HOOK(cnd_wait, cnd_wait, 0, (cnd_t *condition, mtx_t *mutex), (condition, mutex))
CONDITION_HOOK(cnd_timedwait, cnd_timedwait, LOCK_TIMED,
               (cnd_t *condition, mtx_t *mutex, const struct timespec *time),
               (condition, mutex, time))
/* clang-format on */

/* Not by a try, which unlike the wait would not act on a cancellation. */
#define SEMAPHORE_HOOK(name, flags, parameters, arguments)                                         \
    EXPORT int name parameters                                                                     \
    {                                                                                              \
        struct wait wait = {semaphore, LOCK_SEMAPHORE, flags, NULL};                               \
        bool recorded =                                                                            \
            glibc_semaphore_is_zero(semaphore) && waits_thread() && wait_begin(&wait, FRAME);      \
        WAIT_END_IF_UNWOUND();                                                                     \
        int result = real_##name arguments;                                                        \
        if (recorded)                                                                              \
            wait_end(&wait, result == 0);                                                          \
        return result;                                                                             \
    }

/* clang-format off */
SEMAPHORE_HOOK(sem_wait, 0, (sem_t *semaphore), (semaphore))
SEMAPHORE_HOOK(sem_timedwait, LOCK_TIMED, (sem_t *semaphore, const struct timespec *time),
               (semaphore, time))
SEMAPHORE_HOOK(sem_clockwait, LOCK_TIMED,
               (sem_t *semaphore, clockid_t clock, const struct timespec *time),
               (semaphore, clock, time))
/* clang-format on */
