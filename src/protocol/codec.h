/*
 * The one encoding of events: a kind byte, a time delta if its top bit is set, the fields as
 * varints, and the text with its length. Addresses are deltas from the thread's previous one.
 */
#ifndef PROTOCOL_CODEC_H
#define PROTOCOL_CODEC_H

#include "protocol/kinds.h"
#include "protocol/varint.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    CODEC_TIMED = 0x80,
    /* No event is longer than this plus its text. Buffers have this much slack at their end. */
    CODEC_SLACK = 1 + (EVENT_MAX_FIELDS + 2) * VARINT_MAX,
};

struct event {
    uint64_t time; /* ns from the session's start; in an agent's blocks, ticks */
    uint32_t thread;
    uint16_t kind;
    uint16_t encoded_size;
    uint64_t field[EVENT_MAX_FIELDS];
    const char *text; /* borrowed, not NUL-terminated; only for kinds that have text */
    size_t text_size;
};

/* What the deltas are relative to. */
struct codec {
    uint64_t time;
    uint64_t address;
    uint32_t thread;
    uint64_t other_addresses[8]; /* of the threads switched away from */
};

/* Zigzag of the distance in words; the odd bytes go on top, where they rarely cost anything. */
ALWAYS_INLINE uint64_t codec_fold(uint64_t delta)
{
    uint64_t words = (uint64_t)((int64_t)delta >> 3);
    return ((words << 1) ^ (uint64_t)((int64_t)delta >> 63)) | delta << 61;
}

ALWAYS_INLINE uint64_t codec_unfold(uint64_t folded)
{
    uint64_t zigzag = folded & (UINT64_MAX >> 3);
    return ((zigzag >> 1) ^ -(zigzag & 1)) << 3 | folded >> 61;
}

static inline void codec_switch(struct codec *codec, uint32_t thread)
{
    codec->other_addresses[codec->thread % ARRAY_SIZE(codec->other_addresses)] = codec->address;
    codec->address = codec->other_addresses[thread % ARRAY_SIZE(codec->other_addresses)];
    codec->thread = thread;
}

/* Writes all but the text. `time` must not be before the codec's. */
ALWAYS_INLINE uint8_t *codec_put(struct codec *codec, uint8_t *out, enum event_kind kind,
                                 uint64_t time, const uint64_t *fields)
{
    if (time == codec->time) {
        *out++ = (uint8_t)kind;
    } else {
        *out++ = (uint8_t)(kind | CODEC_TIMED);
        uint64_t delta = time - codec->time;
        codec->time = time;
        out = varint_put(out, delta);
    }
#pragma GCC unroll 8
    for (unsigned i = 0; i < kind_table[kind].field_count; i++) {
        uint64_t value = fields[i]; /* NOLINT(clang-analyzer-*): it cannot see into the table */
        if (kind_table[kind].address_mask >> i & 1) {
            value = codec_fold(value - codec->address);
            codec->address = fields[i];
        }
        out = varint_put(out, value);
    }
    return out;
}

/* Writes a SWITCH if the event needs one. */
ALWAYS_INLINE uint8_t *codec_put_switch(struct codec *codec, uint8_t *out,
                                        const struct event *event)
{
    if (event->thread != codec->thread) {
        out = codec_put(codec, out, EVENT_SWITCH, event->time, (uint64_t[]){event->thread});
        codec_switch(codec, event->thread);
    }
    return out;
}

/* Opens a block. */
uint8_t *codec_put_begin(struct codec *codec, uint8_t *out, uint32_t thread, uint64_t time);
/* Writes a whole event, after a SWITCH if it needs one. */
uint8_t *codec_put_event(struct codec *codec, uint8_t *out, const struct event *event);

/* The size of an event that is not timed, for one that has never been encoded. */
uint16_t codec_measure(const struct event *event);

/* The room that codec_put_event may need. */
static inline size_t codec_room(const struct event *event)
{
    return 2 * CODEC_SLACK + (kind_table[event->kind].flags & KIND_TEXT ? event->text_size : 0);
}

/* The time of the event at `in`. */
ALWAYS_INLINE uint64_t codec_peek_time(const struct codec *codec, const uint8_t *in)
{
    uint64_t delta = 0;
    if (*in & CODEC_TIMED)
        varint_get(in + 1, &delta);
    return ((*in & ~CODEC_TIMED) == EVENT_BEGIN ? 0 : codec->time) + delta;
}

ALWAYS_INLINE const uint8_t *codec_get_fields(struct codec *codec, const uint8_t *in, unsigned kind,
                                              struct event *event)
{
#pragma GCC unroll 8
    for (unsigned i = 0; i < kind_table[kind].field_count; i++) {
        uint64_t value;
        in = varint_get(in, &value);
        if (kind_table[kind].address_mask >> i & 1)
            value = codec->address += codec_unfold(value);
        event->field[i] = value;
    }
    return in;
}

const uint8_t *codec_get_rest(struct codec *codec, const uint8_t *in, const uint8_t *end,
                              struct event *event);

/*
 * Reads the event at `in`, which is before `end`; CODEC_SLACK bytes after `end` must be readable.
 * Returns where the next one starts, or NULL if this one is invalid or cut short.
 */
ALWAYS_INLINE const uint8_t *codec_get(struct codec *codec, const uint8_t *in, const uint8_t *end,
                                       struct event *event)
{
    const uint8_t *start = in;
    unsigned kind = *in & (CODEC_TIMED - 1U);
    uint64_t delta = 0;
    if (*in++ & CODEC_TIMED)
        in = varint_get(in, &delta);
    event->kind = (uint16_t)kind;

    if (kind == EVENT_ALLOC)
        in = codec_get_fields(codec, in, EVENT_ALLOC, event);
    else if (kind == EVENT_FREE)
        in = codec_get_fields(codec, in, EVENT_FREE, event);
    else if (kind == EVENT_OBJECT)
        in = codec_get_fields(codec, in, EVENT_OBJECT, event);
    else if (kind == EVENT_ENTER || kind == EVENT_LEAVE)
        in = codec_get_fields(codec, in, EVENT_ENTER, event);
    else if (kind == EVENT_GC_MOVE)
        in = codec_get_fields(codec, in, EVENT_GC_MOVE, event);
    else if (!(in = codec_get_rest(codec, in, end, event)))
        return NULL;
    event->time = codec->time += delta;
    event->thread = codec->thread;
    event->encoded_size = (uint16_t)(in - start);
    return in <= end ? in : NULL;
}

/* BEGIN and SWITCH concern the codec alone. */
static inline bool codec_is_framing(const struct event *event)
{
    return event->kind <= EVENT_SWITCH;
}

#endif
