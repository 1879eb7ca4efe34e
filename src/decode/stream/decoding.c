#include "decode/stream/decoding.h"

static uint64_t latest_time(const struct packed_batch *batch)
{
    uint64_t heap = batch->heap_count ? batch->heap[batch->heap_count - 1].time : 0;
    uint64_t other = batch->other_count ? batch->others[batch->other_count - 1].time : 0;
    return MAX(heap, other);
}

const uint8_t *decode_events(struct packed_batch *batch, size_t capacity, struct codec *codec,
                             const uint8_t *in, const uint8_t *end, uint64_t last_time)
{
    uint64_t time = MAX(latest_time(batch), codec->time);
    for (;;) {
        in = decode_frequent(batch, capacity - packed_count(batch), codec, in, end, last_time, NULL,
                             &time);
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
