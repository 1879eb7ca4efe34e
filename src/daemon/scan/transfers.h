/* A stop would cut a long write or read short, which not every program is ready for. */
#ifndef DAEMON_SCAN_TRANSFERS_H
#define DAEMON_SCAN_TRANSFERS_H

#include "common/array.h"
#include "common/error.h"

#include <sys/types.h>

/* Waits until none of the threads, an array of pid_t, is in one. -EBUSY if one stays in it. */
int transfers_await(pid_t pid, const struct array *tids, struct error *error);

#endif
