/* What the merger and its sorter share: a lane's waiting bytes, and how ticks become times. */
#ifndef DECODE_STREAM_LANE_H
#define DECODE_STREAM_LANE_H

#include "common/array.h"
#include "decode/event.h"

struct lane {
    struct array bytes; /* followed by CODEC_SLACK zeros */
    size_t consumed;
    uint64_t position;
    struct codec codec;
};

struct tick_scale {
    uint64_t tick, time_ns; /* of the previous cut */
    double ns_per_tick;
};

/* Events of the heap need no finer times, and equal times cost a recording nothing. */
#define COARSE_TIME_MASK (~UINT64_C(0xffff))

ALWAYS_INLINE bool has_coarse_time(unsigned kind)
{
    return kind >= EVENT_ALLOC && kind < EVENT_HEAPSHOT;
}

ALWAYS_INLINE uint64_t tick_to_ns(const struct tick_scale *scale, uint64_t tick, unsigned kind)
{
    int64_t ticks = (int64_t)(tick - scale->tick);
    uint64_t time_ns =
        scale->time_ns + (uint64_t)(int64_t)((double)MAX(ticks, 0) * scale->ns_per_tick);
    return has_coarse_time(kind) ? time_ns & COARSE_TIME_MASK : time_ns;
}

#endif
