/*
 * A batch of events in order, with those of malloc and free packed into an array of their own.
 * They are nearly all of a busy stream, and at 32 bytes they travel cheaply between cores.
 */
#ifndef DECODE_PACKED_H
#define DECODE_PACKED_H

#include "decode/event.h"

enum { HEAP_KINDS = EVENT_REALLOC - EVENT_ALLOC + 1 };

/*
 * Splitting each step on events among workers costs half as much again, and their data then moves
 * between cores several times. Fewer workers than this only take one step each.
 */
enum { PACKED_MIN_WORKERS = 4 };

/* How far ahead to ask for heap events that another core has used. */
enum { PACKED_PREFETCH_BYTES = 4096 };

/* No address space has room for a larger block. */
#define HEAP_EVENT_MAX_SIZE ((UINT64_C(1) << 48) - 1)

/*
 * No bit fields, and these are filled in member by member: a store to part of a word reads it
 * first, and a copy of a structure that was just written has to wait for those stores.
 */
struct heap_event {
    uint64_t time, address;
    uint64_t detail; /* from the top: 48 bits of size, 8 of the encoded size, 8 of the kind */
    uint32_t stack, thread;
};

/* Of the heap events of one kind. */
struct heap_tally {
    uint64_t count_and_bytes; /* the count in the upper half, so that one addition does both */
    uint64_t sizes;           /* a bit for each encoded size that occurred */
};

struct packed_batch {
    struct heap_event *heap;
    struct event *others;
    uint32_t *positions; /* for each of the others, how many heap events come before it */
    size_t heap_count, other_count;
    struct heap_tally tallies[HEAP_KINDS];
};

/* Takes batches in order, and may change them. */
struct packed_sink {
    void (*take)(void *context, struct packed_batch *batch);
    void *context;
};

/* The arrays of a small batch, for the stack. */
struct packed_storage {
    struct heap_event heap[EVENT_BATCH_SIZE];
    struct event others[EVENT_BATCH_SIZE];
    uint32_t positions[EVENT_BATCH_SIZE];
};

static inline struct packed_batch packed_in(struct packed_storage *storage)
{
    return (struct packed_batch){storage->heap, storage->others, .positions = storage->positions};
}

/* Makes room for that many events, whatever their kinds. On failure, deinit is still due. */
bool packed_init(struct packed_batch *batch, size_t capacity);
void packed_deinit(struct packed_batch *batch);

/* Gives the events to a sink that takes plain ones. */
void packed_deliver(const struct packed_batch *batch, struct event_sink sink);
/* And the reverse. */
void packed_take(struct packed_sink sink, const struct event *events, size_t count);

static inline size_t packed_count(const struct packed_batch *batch)
{
    return batch->heap_count + batch->other_count;
}

static inline void packed_clear(struct packed_batch *batch)
{
    *batch = (struct packed_batch){batch->heap, batch->others, .positions = batch->positions};
}

static inline void packed_flush(struct packed_batch *batch, struct packed_sink sink)
{
    if (packed_count(batch))
        sink.take(sink.context, batch);
    packed_clear(batch);
}

/* An empty batch that writes into another's arrays, from these indexes on. */
static inline struct packed_batch packed_view(const struct packed_batch *batch, size_t heap,
                                              size_t other)
{
    return (struct packed_batch){batch->heap + heap, batch->others + other,
                                 .positions = batch->positions + other};
}

ALWAYS_INLINE bool is_heap_kind(unsigned kind)
{
    return kind - EVENT_ALLOC < HEAP_KINDS;
}

ALWAYS_INLINE unsigned heap_event_kind(const struct heap_event *event)
{
    return (uint8_t)event->detail;
}

/* Of a REALLOC_FREE, whether it is late. 0 for other frees. */
ALWAYS_INLINE uint64_t heap_event_size(const struct heap_event *event)
{
    return event->detail >> 16;
}

ALWAYS_INLINE bool heap_event_allocates(const struct heap_event *event)
{
    _Static_assert(EVENT_ALLOC % 4 == 0 && EVENT_REALLOC == EVENT_ALLOC + 4, "frees lie between");
    return heap_event_kind(event) % 4 == 0;
}

/* For a free: an allocation that was not recorded came just before, so it ends no temporary. */
ALWAYS_INLINE bool heap_event_is_late(const struct heap_event *event)
{
    return (int)(heap_event_kind(event) == EVENT_FREE_LATE) | (int)(heap_event_size(event) != 0);
}

ALWAYS_INLINE void heap_event_pack(const struct event *event, struct heap_event *out)
{
    unsigned fields = kind_table[event->kind].field_count;
    uint64_t size = fields > ALLOC_SIZE ? event->field[ALLOC_SIZE] : 0;
    uint64_t stack = fields > ALLOC_STACK ? event->field[ALLOC_STACK] : 0;
    out->time = event->time;
    out->address = event->field[ALLOC_ADDRESS];
    out->detail =
        MIN(size, HEAP_EVENT_MAX_SIZE) << 16 | event->encoded_size % 64U << 8 | event->kind;
    out->stack = (uint32_t)MIN(stack, UINT32_MAX);
    out->thread = event->thread;
}

ALWAYS_INLINE void heap_event_unpack(const struct heap_event *packed, struct event *event)
{
    event->time = packed->time;
    event->thread = packed->thread;
    event->kind = (uint16_t)heap_event_kind(packed);
    event->encoded_size = (uint8_t)(packed->detail >> 8);
    event->field[ALLOC_ADDRESS] = packed->address;
    event->field[ALLOC_SIZE] = heap_event_size(packed);
    event->field[ALLOC_STACK] = packed->stack;
}

ALWAYS_INLINE void heap_tally_add(struct heap_tally *tallies, const struct event *event)
{
    struct heap_tally *tally = &tallies[event->kind - EVENT_ALLOC];
    tally->count_and_bytes += (UINT64_C(1) << 32) + event->encoded_size;
    tally->sizes |= UINT64_C(1) << event->encoded_size % 64;
}

ALWAYS_INLINE void packed_add_heap(struct packed_batch *batch, const struct event *event)
{
    heap_event_pack(event, &batch->heap[batch->heap_count++]);
    heap_tally_add(batch->tallies, event);
}

/* To add an event of any kind, fill this in and then call packed_keep. */
ALWAYS_INLINE struct event *packed_next(struct packed_batch *batch)
{
    return &batch->others[batch->other_count];
}

ALWAYS_INLINE void packed_keep(struct packed_batch *batch)
{
    if (is_heap_kind(packed_next(batch)->kind))
        packed_add_heap(batch, packed_next(batch));
    else
        batch->positions[batch->other_count++] = (uint32_t)batch->heap_count;
}

/* The index after the others from `first` on that have no heap event between them. */
static inline size_t packed_end_of_others(const struct packed_batch *batch, size_t first)
{
    if (batch->positions[first] == batch->heap_count)
        return batch->other_count;
    size_t end = first + 1;
    while (end < batch->other_count && batch->positions[end] == batch->positions[first])
        end++;
    return end;
}

/* How many heap events come before the other with this index, which may be past the last. */
static inline size_t packed_position(const struct packed_batch *batch, size_t other)
{
    return other < batch->other_count ? batch->positions[other] : batch->heap_count;
}

#endif
