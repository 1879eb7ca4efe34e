#include "decode/stream/merger.h"

#include "common/clock.h"
#include "decode/stream/decoding.h"
#include "decode/stream/sorter.h"
#include "protocol/shared.h"

#include <stdlib.h>

/* The sorter takes over a cut of some size once a number of runs in a row have been short. */
enum { JUDGED_RUNS = 64, SHORT_RUN_BYTES = 64, MIN_SORTED_BYTES = 8192 };

#define KEEP_SORTER_NS NS_PER_S

struct head {
    uint64_t tick;
    struct lane *lane;
};

struct merger {
    struct workers *workers;
    struct packed_sink sink;
    struct array lanes;
    struct array heads;
    struct tick_scale scale;
    uint64_t time_ns; /* of the latest event */
    uint64_t enabled;
    bool damaged;
    struct packed_batch batch; /* its arrays are on the stack of the call in progress */
    struct sorter sorter;
    uint64_t sorted_ns; /* when that was last used */
};

struct merger *merger_create(uint64_t start_tick, struct workers *workers, struct packed_sink sink)
{
    struct merger *merger = malloc(sizeof *merger);
    if (merger)
        *merger = (struct merger){workers, sink, .scale.tick = start_tick};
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
    sorter_deinit(&merger->sorter);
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

static void flush(struct merger *merger)
{
    packed_flush(&merger->batch, merger->sink);
}

static void close_batch(struct merger *merger)
{
    flush(merger);
    merger->batch = (struct packed_batch){0};
}

ALWAYS_INLINE bool is_enabled(const struct merger *merger, unsigned kind)
{
    return !(kind_table[kind].class_bit & ~merger->enabled);
}

/*
 * Yields the event at packed_next. A class is switched off between two events, though a thread may
 * have been inside its hook.
 */
ALWAYS_INLINE void deliver(struct merger *merger, const struct event *event)
{
    if (UNLIKELY(event->kind == EVENT_ENABLED))
        merger->enabled = (merger->enabled | event->field[ENABLED_ON]) & ~event->field[ENABLED_OFF];
    if (LIKELY(is_enabled(merger, event->kind)))
        packed_keep(&merger->batch);
    if (packed_count(&merger->batch) == EVENT_BATCH_SIZE)
        flush(merger);
}

/* Moves the merger's time on to `time`, unless it is past that. */
ALWAYS_INLINE uint64_t reach_time(struct merger *merger, uint64_t time)
{
    return merger->time_ns = MAX(time, merger->time_ns);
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
        struct event *event = packed_next(&merger->batch);
        in = codec_get(&lane->codec, in, end, event);
        if (UNLIKELY(!in)) {
            merger->damaged = true;
            in = end;
        } else if (LIKELY(!codec_is_framing(event))) {
            event->time = reach_time(merger, tick_to_ns(&merger->scale, tick, event->kind));
            deliver(merger, event);
            if (is_heap_kind(*in & (CODEC_TIMED - 1U)) && is_enabled(merger, EVENT_ALLOC))
                in = decode_frequent(
                    &merger->batch, EVENT_BATCH_SIZE - 1 - packed_count(&merger->batch),
                    &lane->codec, in, end, limit, &merger->scale, &merger->time_ns);
        }
    }
    lane->consumed = (size_t)(in - start);
    return next_tick;
}

static void deliver_each(void *context, const struct event *events, size_t count)
{
    struct merger *merger = context;
    for (const struct event *event = events; event < events + count; event++) {
        *packed_next(&merger->batch) = *event;
        deliver(merger, event);
    }
}

static void take_sorted(void *context, struct packed_batch *batch)
{
    struct merger *merger = context;
    bool keeps_all = !batch->heap_count || is_enabled(merger, EVENT_ALLOC);
    for (size_t i = 0; keeps_all && i < batch->other_count; i++)
        keeps_all =
            batch->others[i].kind != EVENT_ENABLED && is_enabled(merger, batch->others[i].kind);
    if (keeps_all)
        merger->sink.take(merger->sink.context, batch);
    else
        packed_deliver(batch, (struct event_sink){deliver_each, merger});
    flush(merger);
}

/* Returns whether the sorter has yielded the rest of the cut. */
static bool sort_rest(struct merger *merger, uint64_t cut)
{
    size_t waiting = 0;
    ARRAY_EACH (&merger->lanes, const struct lane, lane)
        waiting += lane->bytes.count - lane->consumed;
    if (waiting < MIN_SORTED_BYTES)
        return false;
    flush(merger);
    struct sorter_job job = {&merger->lanes,  cut,
                             merger->scale,   merger->time_ns,
                             merger->workers, .sink = {take_sorted, merger}};
    bool is_done = sorter_run(&merger->sorter, &job);
    merger->sorted_ns = merger->time_ns = job.time_ns;
    merger->damaged |= job.damaged;
    return is_done;
}

ALWAYS_INLINE bool is_before(struct head a, struct head b)
{
    return (a.tick < b.tick) | ((a.tick == b.tick) & (a.lane < b.lane));
}

static void sift_down(struct head *heads, size_t count, size_t index)
{
    struct head moving = heads[index];
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && is_before(heads[child + 1], heads[child]);
        if (is_before(moving, heads[child]))
            break;
        heads[index] = heads[child];
    }
    heads[index] = moving;
}

/* Takes a run of events from one lane at a time, which suits threads that take turns. */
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
    bool may_sort = true;
    for (size_t runs = 1, bytes = 0; count; runs++) {
        struct lane *lane = heads[0].lane;
        uint64_t limit = cut;
        for (size_t child = 1; child <= 2 && child < count; child++)
            limit = MIN(heads[child].tick - (heads[child].lane < lane), limit);
        bytes -= lane->consumed;
        heads[0].tick = advance(merger, lane, limit);
        bytes += lane->consumed;
        if (heads[0].tick > cut)
            heads[0] = heads[--count];
        sift_down(heads, count, 0);
        if (runs % JUDGED_RUNS)
            continue;
        if (may_sort && bytes < (size_t)JUDGED_RUNS * SHORT_RUN_BYTES) {
            may_sort = false;
            count = sort_rest(merger, cut) ? 0 : count;
        }
        bytes = 0;
    }
}

bool merger_cut(struct merger *merger, uint64_t tick, uint64_t time_ns)
{
    struct tick_scale *scale = &merger->scale;
    tick -= tick == UINT64_MAX;
    time_ns = MAX(time_ns, scale->time_ns);
    scale->ns_per_tick =
        tick > scale->tick ? (double)(time_ns - scale->time_ns) / (double)(tick - scale->tick) : 0;
    merger->damaged = false;
    struct packed_storage storage;
    merger->batch = packed_in(&storage);
    merge(merger, tick);
    close_batch(merger);
    *scale = (struct tick_scale){tick, .time_ns = time_ns};
    if (time_ns > merger->sorted_ns + KEEP_SORTER_NS)
        sorter_deinit(&merger->sorter);
    return !merger->damaged;
}

void merger_date_back(struct merger *merger, uint64_t time_ns)
{
    merger->scale.time_ns = MIN(merger->scale.time_ns, time_ns);
}

void merger_inject(struct merger *merger, struct event event)
{
    event.time = reach_time(merger, merger->scale.time_ns);
    event.encoded_size = codec_measure(&event);
    struct packed_storage storage;
    merger->batch = packed_in(&storage);
    deliver_each(merger, &event, 1);
    close_batch(merger);
}
