/*
 * What the decoder makes of some buffers. It borrows nothing, so another thread can deliver it, and
 * it is dense, since each of its cache lines then has to travel to another core.
 */
#ifndef DECODE_MLPD_CHUNK_H
#define DECODE_MLPD_CHUNK_H

#include "decode/profile/managed/calls.h"

enum { SLOT_FIELDS = 4 };

/* The first half of a struct event, which is all that the frequent kinds use. Others take two. */
struct slot {
    uint64_t time;
    uint32_t thread;
    uint16_t kind;
    uint16_t encoded_size;
    uint64_t field[SLOT_FIELDS];
};

/* Where a stretch of each of the chunk's lists ends. They are delivered in this order. */
struct stage {
    size_t definitions, events, steps;
    uint32_t thread; /* of the steps */
};

/* All zeros is an empty one. */
struct chunk {
    struct array definitions, events; /* slots */
    struct array steps;
    struct array stages;
    struct array texts; /* the bytes of the events' texts, which hold offsets until delivery */
};

struct mlpd_consumer {
    struct event_sink sink;
    /*
     * Optional: takes calls in place of the sink, and with its context, at far less cost. They keep
     * their order among themselves and with the ends of threads, but may come after other events of
     * their buffer.
     */
    void (*take_calls)(void *context, uint32_t thread, const struct call_step *steps, size_t count);
};

ALWAYS_INLINE size_t slots_of_kind(unsigned kind)
{
    return kind_table[kind].field_count > SLOT_FIELDS || kind_table[kind].flags & KIND_TEXT ? 2 : 1;
}

/* Adds the event and a copy of its text to one of the chunk's lists. False when out of memory. */
bool chunk_add(struct chunk *chunk, struct array *list, struct event event);
size_t chunk_bytes(const struct chunk *chunk);
/* Leaves it empty. No batch is longer than EVENT_BATCH_SIZE. */
void chunk_deliver(struct chunk *chunk, const struct mlpd_consumer *consumer);
void chunk_deinit(struct chunk *chunk);

#endif
