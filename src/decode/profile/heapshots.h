/* Heap snapshots: what each site held at the moment. Only the latest ones are kept. */
#ifndef DECODE_PROFILE_HEAPSHOTS_H
#define DECODE_PROFILE_HEAPSHOTS_H

#include "decode/profile/profile.h"

enum { HEAPSHOTS_KEPT = 32 };

struct heapshot_row {
    uint64_t id, name, time_ns;
};

struct heapshot_group {
    uint64_t heapshot, site, count, bytes;
};

struct heapshots {
    struct array shots;  /* oldest first */
    struct array groups; /* in the order of their heapshots */
};

extern const struct part heapshots_part;

#endif
