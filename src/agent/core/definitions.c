#include "agent/core/definitions.h"

#include "agent/core/agent.h"
#include "agent/core/lane.h"

#include <stdarg.h>
#include <stdio.h>
#include <threads.h>

/* A C11 mutex, because glibc does not route those through the pthread functions that we hook. */
static PER_IMAGE mtx_t lock;
static PER_IMAGE struct lane lane;

bool definitions_open(void)
{
    return lane_open(&lane);
}

void definitions_lock(void)
{
    mtx_lock(&lock);
}

void definitions_unlock(void)
{
    mtx_unlock(&lock);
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

void definitions_warn(bool incomplete, uint32_t unmeasured, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    definitions_lock();
    definitions_put(&(struct event){.kind = EVENT_WARNING,
                                    .field = {incomplete, unmeasured},
                                    .text = text,
                                    .text_size = strlen(text)});
    definitions_unlock();
}
