/* Hooks on the starting of threads, so that each is sampled from its first instruction. */
#include "agent/core/dynsym.h"
#include "agent/core/sampling.h"
#include "agent/core/thread.h"

#include <threads.h>

/* Not per image: a detach must not wipe what a new thread has yet to read. */
static struct birth {
    _Atomic bool is_taken;
    void *(*run)(void *argument);
    void *argument;
} births[256];

static __typeof__(pthread_create) *real_pthread_create;
static __typeof__(thrd_create) *real_thrd_create;

static void find(void)
{
    real_pthread_create = (__typeof__(real_pthread_create))dynsym_next("pthread_create");
    real_thrd_create = (__typeof__(real_thrd_create))dynsym_next("thrd_create");
}

static const struct agent_part threads_part = {.find = find};
REGISTER(agent_parts, threads_part);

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

EXPORT int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    if (!real_thrd_create)
        thread_ensure_started();
    return after_creating(real_thrd_create(thread, run, argument));
}
