/* A runtime's counters: the latest value of each, and a history that thins out as it grows. */
#ifndef DECODE_PROFILE_MANAGED_COUNTERS_H
#define DECODE_PROFILE_MANAGED_COUNTERS_H

#include "decode/profile/profile.h"

enum { COUNTER_POINTS = 64 };

struct counter_point {
    uint64_t time_ns;
    uint64_t value; /* as in COUNTER_VALUE; for a string, a text */
};

struct counter_row {
    uint64_t section, name; /* texts; no name means no counter */
    uint64_t type, unit, variance;
    uint64_t changes;
    struct counter_point latest;
    /* Holds every change whose number is a multiple of 2^halvings. */
    uint64_t halvings, point_count;
    struct counter_point points[COUNTER_POINTS];
};

struct counters {
    struct array rows; /* by id */
};

extern const struct part counters_part;

/* The nanoseconds in one unit of the counter, or 0 if it is no time. */
static inline uint64_t counter_tick_ns(const struct counter_row *row)
{
    if (row->type == COUNTER_INTERVAL)
        return 1000;
    if (row->unit != COUNTER_TIME)
        return 0;
    return row->type == COUNTER_LONG || row->type == COUNTER_ULONG ? 100 : 0;
}

static inline double counter_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
