#include "decode/packed.h"

#include <stdlib.h>

bool packed_init(struct packed_batch *batch, size_t capacity)
{
    /* Most of the room for others is never touched, and so takes no memory. */
    *batch = (struct packed_batch){malloc(capacity * sizeof *batch->heap),
                                   malloc(capacity * sizeof *batch->others),
                                   .positions = malloc(capacity * sizeof *batch->positions)};
    return batch->heap && batch->others && batch->positions;
}

void packed_deinit(struct packed_batch *batch)
{
    free(batch->heap);
    free(batch->others);
    free(batch->positions);
    *batch = (struct packed_batch){0};
}

static uint64_t latest_time(const struct packed_batch *batch)
{
    uint64_t heap = batch->heap_count ? batch->heap[batch->heap_count - 1].time : 0;
    uint64_t other = batch->other_count ? batch->others[batch->other_count - 1].time : 0;
    return MAX(heap, other);
}

/* Takes only the frequent kinds, and keeps its state in registers. */
ALWAYS_INLINE const uint8_t *read_frequent(struct packed_batch *batch, size_t room,
                                           struct codec *codec, const uint8_t *in,
                                           const uint8_t *end, uint64_t last_time, uint64_t *time)
{
    struct codec local = {codec->time, codec->address, .thread = codec->thread};
    struct heap_event *out = batch->heap + batch->heap_count;
    const struct heap_event *full = out + room;
    uint64_t latest = *time;
    while (out < full && end - in > CODEC_SLACK) {
        struct codec next = local;
        struct heap_event event;
        const uint8_t *after;
        unsigned kind = *in & (CODEC_TIMED - 1U);
        if (kind == EVENT_ALLOC)
            after = heap_event_get(&next, in, EVENT_ALLOC, &event);
        else if (kind == EVENT_FREE)
            after = heap_event_get(&next, in, EVENT_FREE, &event);
        else
            break;
        if (UNLIKELY(event.time > last_time))
            break;
        in = after;
        local = next;
        event.time = latest = MAX(latest, event.time);
        heap_tally_add(batch->tallies, &event);
        *out++ = event;
    }
    batch->heap_count = (size_t)(out - batch->heap);
    codec->time = local.time;
    codec->address = local.address;
    *time = latest;
    return in;
}

const uint8_t *packed_read(struct packed_batch *batch, size_t capacity, struct codec *codec,
                           const uint8_t *in, const uint8_t *end, uint64_t last_time)
{
    uint64_t time = latest_time(batch);
    for (;;) {
        in = read_frequent(batch, capacity - packed_count(batch), codec, in, end, last_time, &time);
        if (in >= end || packed_count(batch) == capacity || codec_peek_time(codec, in) > last_time)
            return in;
        struct event *event = packed_next(batch);
        if (!(in = codec_get(codec, in, end, event)))
            return NULL;
        event->time = time = MAX(time, event->time);
        if (!codec_is_framing(event))
            packed_keep(batch);
    }
}

void packed_deliver(const struct packed_batch *batch, struct event_sink sink)
{
    struct event_batch plain;
    plain.sink = sink;
    plain.count = 0;
    for (size_t heap = 0, other = 0, end;; other = end) {
        for (; heap < packed_position(batch, other); heap++) {
            heap_event_unpack(&batch->heap[heap], event_batch_next(&plain));
            event_batch_keep(&plain);
        }
        event_batch_flush(&plain);
        if (other == batch->other_count)
            return;
        end = packed_end_of_others(batch, other);
        sink.take(sink.context, batch->others + other, end - other);
    }
}

void packed_take(struct packed_sink sink, const struct event *events, size_t count)
{
    struct packed_storage storage;
    struct packed_batch batch = packed_in(&storage);
    for (size_t i = 0; i < count; i++) {
        *packed_next(&batch) = events[i];
        packed_keep(&batch);
        if (packed_count(&batch) == EVENT_BATCH_SIZE || i + 1 == count)
            packed_flush(&batch, sink);
    }
}
