/* From encoded bytes to packed batches. */
#ifndef DECODE_STREAM_DECODING_H
#define DECODE_STREAM_DECODING_H

#include "common/prefetch_x86_64.h"
#include "decode/packed.h"
#include "decode/stream/lane.h"

/*
 * Decodes events until the batch has `capacity` of them, the next is later than `last_time`, or
 * the bytes end. CODEC_SLACK bytes after `end` must be readable. No event gets a time before that
 * of the batch's last. Returns where it stopped, or NULL at something that is not an event.
 */
const uint8_t *decode_events(struct packed_batch *batch, size_t capacity, struct codec *codec,
                             const uint8_t *in, const uint8_t *end, uint64_t last_time);

/* Reads the fields of a constant heap kind, for the event that began at `start`. */
ALWAYS_INLINE const uint8_t *decode_heap_fields(struct codec *codec, const uint8_t *start,
                                                const uint8_t *in, enum event_kind kind,
                                                struct heap_tally *tallies, struct heap_event *out)
{
    struct event event = {codec->time, codec->thread, .kind = (uint16_t)kind};
    in = codec_get_fields(codec, in, kind, &event);
    event.encoded_size = (uint16_t)(in - start);
    heap_event_pack(&event, out);
    heap_tally_add(tallies, &event);
    return in;
}

/*
 * As decode_events, for up to `room` events, but it stops at one that is not a heap event, and
 * near the end. `time` is that of the latest event. With a scale, ticks become nanoseconds.
 */
ALWAYS_INLINE const uint8_t *decode_frequent(struct packed_batch *batch, size_t room,
                                             struct codec *codec, const uint8_t *in,
                                             const uint8_t *end, uint64_t last_time,
                                             const struct tick_scale *scale, uint64_t *time)
{
    /* A copy, which can stay in registers. */
    struct codec local = {*time, codec->address, .thread = codec->thread};
    struct heap_event *out = batch->heap + batch->heap_count;
    for (const struct heap_event *full = out + room; out < full && end - in > CODEC_SLACK; out++) {
        unsigned kind = *in & (CODEC_TIMED - 1U);
        const uint8_t *fields = in + 1;
        if (!scale)
            prefetch_to_write(out, PACKED_PREFETCH_BYTES);
        if (UNLIKELY(!is_heap_kind(kind)))
            break;
        if (*in & CODEC_TIMED) {
            uint64_t delta;
            fields = varint_get(fields, &delta);
            if (UNLIKELY(codec->time + delta > last_time))
                break;
            uint64_t written = codec->time += delta;
            uint64_t given = scale ? tick_to_ns(scale, written, EVENT_ALLOC) : written;
            local.time = MAX(local.time, given);
        }
        if (kind == EVENT_ALLOC)
            in = decode_heap_fields(&local, in, fields, EVENT_ALLOC, batch->tallies, out);
        else if (LIKELY(kind == EVENT_FREE))
            in = decode_heap_fields(&local, in, fields, EVENT_FREE, batch->tallies, out);
        else if (kind == EVENT_REALLOC)
            in = decode_heap_fields(&local, in, fields, EVENT_REALLOC, batch->tallies, out);
        else if (kind == EVENT_REALLOC_FREE)
            in = decode_heap_fields(&local, in, fields, EVENT_REALLOC_FREE, batch->tallies, out);
        else
            in = decode_heap_fields(&local, in, fields, EVENT_FREE_LATE, batch->tallies, out);
    }
    batch->heap_count = (size_t)(out - batch->heap);
    codec->address = local.address;
    *time = local.time;
    return in;
}

#endif
