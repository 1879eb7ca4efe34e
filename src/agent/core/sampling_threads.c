/* Hooks on the starting of threads, so that each is sampled from its first instruction. */
#include "agent/core/optional.h"
#include "agent/core/sampling.h"
#include "agent/core/thread.h"
#include "common/glibc/threads.h"

/* The other calls in which libc may start the first thread. */
#define OTHER_STARTERS(X)                                                                          \
    X(thrd_create)                                                                                 \
    X(timer_create)                                                                                \
    X(mq_notify)                                                                                   \
    X(getaddrinfo_a)                                                                               \
    X(aio_read)                                                                                    \
    X(aio_write)                                                                                   \
    X(aio_fsync)                                                                                   \
    X(lio_listio)                                                                                  \
    X(aio_read64)                                                                                  \
    X(aio_write64)                                                                                 \
    X(aio_fsync64)                                                                                 \
    X(lio_listio64)

/* Not per image: a detach must not wipe what a new thread has yet to read. */
static struct birth {
    _Atomic bool is_taken;
    void *(*run)(void *argument);
    void *argument;
} births[256];

#define DECLARE(name) OPTIONAL_FUNCTION(name, optional_call, (errno = ENOSYS, -1))

OPTIONAL_FUNCTION(pthread_create, pthread_create, ENOSYS)
OTHER_STARTERS(DECLARE)

static struct birth *take_birth(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(births); i++) {
        if (!atomic_exchange(&births[i].is_taken, true))
            return &births[i];
    }
    return NULL;
}

static void add_own_thread(void *unused)
{
    (void)unused;
    sampling_add_own_thread();
}

static void *begin_thread(void *argument)
{
    struct birth *birth = argument;
    void *(*run)(void *argument) = birth->run;
    argument = birth->argument;
    atomic_store(&birth->is_taken, false);
    /* The daemon has to know a thread that does nothing but block. */
    if (agent_settings.wall && thread_enter(0))
        thread_leave();
    thread_run_inside(add_own_thread, NULL);
    return run(argument);
}

static int after_creating(int result)
{
    int error_number = errno;
    sampling_keep_handler();
    errno = error_number;
    return result;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *argument), void *argument)
{
    if (!real_pthread_create)
        thread_ensure_started();
    struct birth *birth = sampling_is_running() || agent_settings.wall ? take_birth() : NULL;
    if (!birth)
        return after_creating(real_pthread_create(thread, attributes, run, argument));
    birth->run = run;
    birth->argument = argument;
    int result = real_pthread_create(thread, attributes, begin_thread, birth);
    if (result != 0)
        atomic_store(&birth->is_taken, false);
    return after_creating(result);
}

/* None has more than four arguments, all in registers, or returns more than an int. */
#define DEFINE_HOOK(name)                                                                          \
    EXPORT int hook_##name(void *a, void *b, void *c, void *d) __asm__(#name);                     \
    int hook_##name(void *a, void *b, void *c, void *d)                                            \
    {                                                                                              \
        if (!real_pthread_create)                                                                  \
            thread_ensure_started();                                                               \
        bool was_alone = glibc_is_single_threaded();                                               \
        int result = real_##name(a, b, c, d);                                                      \
        return was_alone ? after_creating(result) : result;                                        \
    }

OTHER_STARTERS(DEFINE_HOOK)
