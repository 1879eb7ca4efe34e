#include "decode/stream/merger.h"

#include "common/array.h"
#include "protocol/shared.h"

#include <stdlib.h>

/* Heap events need no finer times, and equal times cost a recording nothing. */
#define COARSE_TIME_MASK (~UINT64_C(0xffff))

struct lane {
    struct array bytes;
    size_t consumed;
    uint64_t position;
    struct codec codec;
};

struct head {
    uint64_t tick;
    struct lane *lane;
};

struct merger {
    struct array lanes;
    struct array heads;
    uint64_t cut_tick, cut_ns; /* of the previous cut */
    double ns_per_tick;
    uint64_t time_ns; /* of the latest event */
    uint64_t enabled;
    bool damaged;
    struct event_batch batch;
};

struct merger *merger_create(uint64_t start_tick, struct event_sink sink)
{
    struct merger *merger = calloc(1, sizeof *merger);
    if (merger) {
        merger->cut_tick = start_tick;
        merger->batch.sink = sink;
    }
    return merger;
}

void merger_destroy(struct merger *merger)
{
    if (!merger)
        return;
    ARRAY_EACH (&merger->lanes, struct lane, lane)
        array_deinit(&lane->bytes);
    array_deinit(&merger->lanes);
    array_deinit(&merger->heads);
    free(merger);
}

uint64_t merger_position(const struct merger *merger, uint32_t lane)
{
    return lane < merger->lanes.count ? ARRAY_AT(&merger->lanes, struct lane, lane)->position : 0;
}

bool merger_add(struct merger *merger, uint32_t number, uint64_t position, const uint8_t *bytes,
                size_t size)
{
    struct lane *lane =
        number < SHARED_MAX_LANES ? array_reach(&merger->lanes, sizeof *lane, number) : NULL;
    if (!lane || position > lane->position ||
        !array_reserve(&merger->heads, sizeof(struct head), merger->lanes.count))
        return false;
    uint64_t known = lane->position - position;
    if (known >= size)
        return true;
    if (lane->bytes.count - lane->consumed > MERGER_MAX_WAITING)
        return false;
    array_remove(&lane->bytes, 1, 0, lane->consumed);
    lane->consumed = 0;
    if (!array_reserve(&lane->bytes, 1, size - known + CODEC_SLACK))
        return false;
    array_append(&lane->bytes, 1, bytes + known, size - known);
    memset(ARRAY_AT(&lane->bytes, uint8_t, lane->bytes.count), 0, CODEC_SLACK);
    lane->position = position + size;
    return true;
}

/* A class is switched off between two events, though a thread may have been inside its hook. */
ALWAYS_INLINE void deliver(struct merger *merger, const struct event *event)
{
    if (UNLIKELY(event->kind == EVENT_ENABLED))
        merger->enabled = (merger->enabled | event->field[ENABLED_ON]) & ~event->field[ENABLED_OFF];
    if (LIKELY(!(kind_table[event->kind].class_bit & ~merger->enabled)))
        event_batch_keep(&merger->batch);
}

static uint64_t time_of(const struct merger *merger, uint64_t tick)
{
    int64_t ticks = (int64_t)(tick - merger->cut_tick);
    return merger->cut_ns +
           (ticks > 0 ? (uint64_t)(int64_t)((double)ticks * merger->ns_per_tick) : 0);
}

/* Moves the merger's time on to `time`, unless it is past that. */
ALWAYS_INLINE uint64_t reach_time(struct merger *merger, uint64_t time)
{
    return merger->time_ns = MAX(time, merger->time_ns);
}

/*
 * Yields the ALLOC and FREE events at `in` that have the tick of the one before them. They are most
 * of what a lone thread sends, and need no look at the clock or the other lanes.
 */
ALWAYS_INLINE const uint8_t *yield_untimed(struct merger *merger, struct lane *lane,
                                           const uint8_t *in, const uint8_t *end)
{
    struct codec codec = {.address = lane->codec.address};
    struct event *event = event_batch_next(&merger->batch);
    const struct event *last = &merger->batch.events[EVENT_BATCH_SIZE - 1];
    uint64_t time = merger->time_ns;
    uint32_t thread = lane->codec.thread;
    for (; event < last && end - in > CODEC_SLACK; event++) {
        const uint8_t *start = in;
        unsigned kind = *in;
        if (kind == EVENT_ALLOC)
            in = codec_get_fields(&codec, in + 1, EVENT_ALLOC, event);
        else if (kind == EVENT_FREE)
            in = codec_get_fields(&codec, in + 1, EVENT_FREE, event);
        else
            break;
        event->time = time;
        event->thread = thread;
        event->kind = (uint16_t)kind;
        event->encoded_size = (uint16_t)(in - start);
    }
    merger->batch.count = (size_t)(event - merger->batch.events);
    lane->codec.address = codec.address;
    return in;
}

/* Yields the lane's events up to `limit`. Returns the tick of the next, or UINT64_MAX if none. */
static uint64_t advance(struct merger *merger, struct lane *lane, uint64_t limit)
{
    const uint8_t *start = lane->bytes.items;
    const uint8_t *end = start + lane->bytes.count;
    const uint8_t *in = start + lane->consumed;
    uint64_t next_tick = UINT64_MAX;
    while (in < end) {
        uint64_t tick = codec_peek_time(&lane->codec, in);
        if (tick > limit) {
            next_tick = tick;
            break;
        }
        struct event *event = event_batch_next(&merger->batch);
        in = codec_get(&lane->codec, in, end, event);
        if (UNLIKELY(!in)) {
            merger->damaged = true;
            in = end;
        } else if (LIKELY(!codec_is_framing(event))) {
            bool is_coarse = event->kind >= EVENT_ALLOC && event->kind < EVENT_HEAPSHOT;
            event->time =
                reach_time(merger, time_of(merger, tick) & (is_coarse ? COARSE_TIME_MASK : ~0ULL));
            deliver(merger, event);
            if (!(*in & CODEC_TIMED) && merger->enabled & CLASS_ALLOC)
                in = yield_untimed(merger, lane, in, end);
        }
    }
    lane->consumed = (size_t)(in - start);
    return next_tick;
}

static void sift_down(struct head *heads, size_t count, size_t index)
{
    struct head moving = heads[index];
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && heads[child + 1].tick < heads[child].tick;
        if (moving.tick <= heads[child].tick)
            break;
        heads[index] = heads[child];
    }
    heads[index] = moving;
}

static void merge(struct merger *merger, uint64_t cut)
{
    struct head *heads = merger->heads.items;
    size_t count = 0;
    ARRAY_EACH (&merger->lanes, struct lane, lane) {
        /* This also yields all of the definitions lane, which comes first and has no ticks. */
        uint64_t tick = lane->consumed < lane->bytes.count ? advance(merger, lane, 0) : UINT64_MAX;
        if (tick <= cut)
            heads[count++] = (struct head){tick, lane};
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heads, count, i);
    while (count) {
        uint64_t limit = cut;
        for (size_t child = 1; child <= 2 && child < count; child++)
            limit = MIN(heads[child].tick, limit);
        heads[0].tick = advance(merger, heads[0].lane, limit);
        if (heads[0].tick > cut)
            heads[0] = heads[--count];
        sift_down(heads, count, 0);
    }
}

bool merger_cut(struct merger *merger, uint64_t tick, uint64_t time_ns)
{
    tick -= tick == UINT64_MAX;
    time_ns = MAX(time_ns, merger->cut_ns);
    merger->ns_per_tick = tick > merger->cut_tick ? (double)(time_ns - merger->cut_ns) /
                                                        (double)(tick - merger->cut_tick)
                                                  : 0;
    merger->damaged = false;
    merge(merger, tick);
    event_batch_flush(&merger->batch);
    merger->cut_tick = tick;
    merger->cut_ns = time_ns;
    return !merger->damaged;
}

void merger_date_back(struct merger *merger, uint64_t time_ns)
{
    merger->cut_ns = MIN(merger->cut_ns, time_ns);
}

void merger_inject(struct merger *merger, struct event event)
{
    event.time = reach_time(merger, merger->cut_ns);
    event.encoded_size = codec_measure(&event);
    *event_batch_next(&merger->batch) = event;
    deliver(merger, &event);
    event_batch_flush(&merger->batch);
}
