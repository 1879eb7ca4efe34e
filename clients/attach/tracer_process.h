/*
 * Stopping a thread makes calls such as epoll_wait fail, until the tracer has mended its registers.
 * So the tracer is a child in a session of its own, which finishes its work if we are killed or
 * stopped. If it is stopped itself, it is killed after a second.
 */
#ifndef CLIENTS_ATTACH_TRACER_PROCESS_H
#define CLIENTS_ATTACH_TRACER_PROCESS_H

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef int tracer_work(void *context, struct error *error);

/* Returns what `work` did. Of the memory that it changes, only `size` bytes at `context` come back.
 */
int tracer_process_run(pid_t pid, tracer_work *work, void *context, size_t size,
                       struct error *error);
/* For `work`: whether no one waits for it any more, so that it should begin nothing new. */
bool tracer_process_is_orphan(void);

#endif
