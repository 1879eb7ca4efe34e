/* Whether a stopped thread may call the loader and the allocator from where it is. */
#ifndef CLIENTS_ATTACH_SAFE_POINT_H
#define CLIENTS_ATTACH_SAFE_POINT_H

#include "clients/attach/host.h"

enum { SAFE_POINT_FUNCTIONS = 21, SAFE_POINT_SIGNAL_FUNCTIONS = 9 };

struct safe_points {
    struct host *host;
    const struct image *agent;
    Elf64_Sym locking[SAFE_POINT_FUNCTIONS];
    Elf64_Sym mutex_lock, taking_signals[SAFE_POINT_SIGNAL_FUNCTIONS];
};

void safe_points_init(struct safe_points *points, struct host *host);
/* NULL if it may, or else where the thread is, worded to follow "it was". */
const char *safe_point_obstacle(const struct safe_points *points, const struct tracee *tracee);

#endif
