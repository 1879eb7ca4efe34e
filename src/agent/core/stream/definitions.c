#include "agent/core/stream/definitions.h"

#include "agent/core/agent.h"
#include "agent/core/stream/lane.h"
#include "agent/core/threads/mutex.h"
#include "agent/core/threads/side_stack.h"

#include <stdarg.h>
#include <stdio.h>

static PER_IMAGE struct mutex lock;
static PER_IMAGE struct lane lane;
/* Above 0 from before the lock is taken until after it is let go, for signal handlers to see. */
static THREAD_LOCAL volatile unsigned lock_depth;

bool definitions_open(void)
{
    return lane_open(&lane, false);
}

void definitions_lock(void)
{
    if (lock_depth++ == 0)
        mutex_lock(&lock);
}

void definitions_lock_without_signals(void)
{
    if (lock_depth++ == 0)
        mutex_lock_without_signals(&lock);
}

bool definitions_lock_in_handler(uint64_t patience_ns)
{
    if (lock_depth)
        return false;
    lock_depth = mutex_lock_within(&lock, patience_ns);
    return lock_depth;
}

void definitions_unlock(void)
{
    if (lock_depth == 1)
        mutex_unlock(&lock);
    /* It is 0 in a hook that is resumed after definitions_abandon. */
    lock_depth -= lock_depth > 0;
}

bool definitions_lock_is_own(void)
{
    return mutex_is_own(&lock);
}

bool definitions_abandon(void)
{
    if (mutex_is_own(&lock))
        lane_repair(&lane);
    lock_depth = 0;
    return !mutex_abandon(&lock);
}

bool definitions_put(const struct event *event)
{
    return lane_write(&lane, event);
}

uint64_t definitions_number(struct map *numbers, uint64_t key, const struct event *event)
{
    if (!map_put(numbers, key, numbers->count + 1))
        return 0;
    if (definitions_put(event))
        return numbers->count;
    map_remove(numbers, key);
    return 0;
}

struct warning {
    bool incomplete;
    uint32_t unmeasured;
    const char *format;
    va_list arguments;
};

static void put_warning(void *argument)
{
    struct warning *warning = argument;
    char text[512];
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller has started it */
    vsnprintf(text, sizeof text, warning->format, warning->arguments);
    definitions_lock();
    definitions_put(&(struct event){.kind = EVENT_WARNING,
                                    .field = {warning->incomplete, warning->unmeasured},
                                    .text = text,
                                    .text_size = strlen(text)});
    definitions_unlock();
}

void definitions_warn(bool incomplete, uint32_t unmeasured, const char *format, ...)
{
    struct warning warning = {incomplete, unmeasured, .format = format};
    va_start(warning.arguments, format);
    side_stack_run(put_warning, &warning);
    va_end(warning.arguments);
}
