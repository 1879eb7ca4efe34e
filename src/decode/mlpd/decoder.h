/* What the parts of the .mlpd reader share. The decoder turns one buffer of records into events. */
#ifndef DECODE_MLPD_DECODER_H
#define DECODE_MLPD_DECODER_H

#include "common/cursor.h"
#include "common/origin.h"
#include "decode/mlpd/mlpd.h"
#include "decode/mlpd/spans.h"
#include "decode/profile/managed/move_order.h"

#include <assert.h>

/* The low half of a record's first byte. The high half is its subtype. */
enum record_type {
    RECORD_ALLOC,
    RECORD_GC,
    RECORD_METADATA,
    RECORD_METHOD,
    RECORD_EXCEPTION,
    RECORD_MONITOR,
    RECORD_HEAP,
    RECORD_SAMPLE,
    RECORD_RUNTIME,
    RECORD_COVERAGE,
    RECORD_META,
};

enum { HEAP_START, HEAP_END, HEAP_OBJECT, HEAP_ROOTS, HEAP_RANGE, HEAP_RANGE_REMOVED };
enum { METHOD_LEAVE = 1, METHOD_ENTER, METHOD_UNWIND, METHOD_DEFINITION };
enum { SHORT_RECORD_LIMIT = 64, RECENT_SLOTS = 1024 };
enum { MODULE_MANAGED = 1, MODULE_NATIVE };

/* A buffer that is being read. A record that makes no sense fails the cursor. */
struct buffer {
    struct cursor cursor;
    uint64_t time_ns;  /* of the current record, from the start of the file */
    uint64_t clock_ns; /* the same, but it wraps around where that stays 0 */
    uint64_t pointer_base, object_base, method, pointer_mask;
    uint32_t thread;
};

struct open_frame {
    uint32_t location;
    uint32_t stack; /* 0 until it is needed */
};

/* A pthread_t is given out again, so several of these may have the same. */
struct mlpd_thread {
    uint64_t started_ns;
    uint32_t previous; /* the id of the one before with that pthread_t */
    bool ended;
    struct array open_frames; /* outermost first */
};

struct backtrace_end {
    uint64_t method;
    uint32_t stack;
};

/* The file names things by the runtime's pointers; events need small ids. */
struct definitions {
    struct map type_ids;   /* by vtable or class */
    struct array types;    /* struct mlpd_type, by id less one */
    struct map methods;    /* by pointer: the location */
    struct array names;    /* by location less one: a string; NULL until it has its SYMBOL */
    struct map stack_ids;  /* by caller and location */
    struct map backtraces; /* by a hash of their bytes: an index in `backtrace_ends`, plus one */
    struct array backtrace_ends;
    uint32_t cut_location; /* 0 until it is needed */
    struct map thread_ids; /* by pthread_t: the latest */
    struct array threads;  /* by id less one */
    /* Quicker ways to the latest answers of `methods` and `stack_ids`. */
    struct map_entry recent_methods[RECENT_SLOTS], recent_stacks[RECENT_SLOTS];
    struct map strings; /* by hash */
};

struct origins {
    struct array images;
    struct map image_ids; /* by pointer: the index, plus one */
    struct map counts;    /* by name: how many have been defined since an image was unloaded */
    struct map numbers;   /* by name and pointer: its place among those */
};

struct heap_state {
    struct array roots;     /* since the world was last stopped */
    struct map moved_roots; /* from address to address; only where roots come before moves */
    struct map root_ranges; /* by start: a struct root_range to free */
    struct map lock_ids;    /* by the object's present address */
    struct map lock_counts; /* by address: how many locks were first seen there */
    struct move_order move_order;
    bool walking;
};

struct sample_state {
    struct spans code;     /* the value is a location */
    struct spans symbols;  /* the value is a string */
    struct map native_ids; /* locations, by address */
    struct array counters; /* struct counter_state, by index */
};

struct decoder {
    struct chunk chunk;
    bool makes_steps; /* of calls, and not events */
    struct mlpd_facts facts;
    bool out_of_memory;
    bool has_start, saw_shutdown;
    uint64_t thread_starts, thread_ends;
    uint64_t start_ns, latest_ns;
    uint32_t classes, announced_classes;
    uint64_t frame_limit; /* at which Mono has cut its backtraces */
    struct slot lost;     /* takes the place of an event that there was no room for */

    struct definitions definitions;
    struct origins origins;
    struct heap_state heap;
    struct sample_state samples;
    uint64_t short_records[UINT8_MAX + 1][SHORT_RECORD_LIMIT]; /* by first byte and size */
};

/* decoder.c */
void decoder_begin(struct decoder *decoder);
/* Takes a buffer with its header. If it is damaged, returns false and the offset of the damage. */
bool decoder_read(struct decoder *decoder, const uint8_t *data, size_t size, size_t *damage);
/* Completes the statistics in `facts`, once. */
void decoder_sum_records(struct decoder *decoder);
void decoder_deinit(struct decoder *decoder);
/* Yields an event before those of the current buffer, and even if that is damaged. */
void decoder_define(struct decoder *decoder, struct event event);
/* Adds an event of the current record, of any kind. */
void decoder_add_whole(struct decoder *decoder, const struct buffer *buffer, struct event event,
                       const char *text);
void decoder_put(struct decoder *decoder, struct map *map, uint64_t key, uint64_t value);
void *decoder_push(struct decoder *decoder, struct array *array, size_t item_size);

/* call_records.c */
/* Follows the calls by the rule for LEAVE, for records that have no backtrace of their own. */
void follow_call(struct mlpd_thread *thread, uint32_t location, bool enters);
/* Turns the next records into steps for as long as they are short calls of the usual kind. */
void read_usual_calls(struct decoder *decoder, struct buffer *buffer);

/* definitions.c */
/* A copy that lives as long as the decoder. */
const char *definitions_string(struct decoder *decoder, const char *text);
uint32_t definitions_new_type(struct decoder *decoder, uint64_t pointer);
const char *definitions_type_name(const struct decoder *decoder, uint64_t pointer);
uint32_t definitions_location(struct decoder *decoder, uint64_t module, uint64_t offset);
void definitions_name_location(struct decoder *decoder, uint32_t location, uint64_t module,
                               uint64_t offset, const char *name);
uint32_t definitions_new_method(struct decoder *decoder, uint64_t method);
/* The stack of a MARK_CUT alone. */
uint32_t definitions_cut(struct decoder *decoder);
uint32_t definitions_stack(struct decoder *decoder, uint32_t caller, uint32_t location);
/* The thread that had this pthread_t at the time; 0 for 0. */
uint32_t definitions_thread(struct decoder *decoder, uint64_t pthread, uint64_t time_ns);
/* Reads the `count` frames after the current method, and remembers them by `key` unless it is 0. */
uint32_t read_new_backtrace(struct decoder *decoder, struct buffer *buffer, uint64_t count,
                            uint64_t key);
void read_metadata(struct decoder *decoder, struct buffer *buffer, unsigned subtype);
void read_method_definition(struct decoder *decoder, struct buffer *buffer);
void definitions_deinit(struct definitions *definitions);

/* origins.c */
void origins_load_image(struct decoder *decoder, uint64_t pointer, const char *path,
                        const char *build);
void origins_unload_image(struct decoder *decoder);
struct origin origins_of_class(struct decoder *decoder, uint64_t class, uint64_t image_pointer,
                               const char *name);
/* False if methods of this name are to count as one. */
bool origins_of_method(struct decoder *decoder, uint64_t method, const char *name,
                       struct origin *out);
void origins_deinit(struct origins *origins);

/* heap.c */
void read_gc(struct decoder *decoder, struct buffer *buffer, unsigned subtype);
void read_heap(struct decoder *decoder, struct buffer *buffer, unsigned subtype);
void read_monitor(struct decoder *decoder, struct buffer *buffer, unsigned subtype);
void heap_state_deinit(struct heap_state *heap);

/* samples.c */
void read_sample(struct decoder *decoder, struct buffer *buffer, unsigned subtype);
void samples_name_native_code(struct decoder *decoder);
void sample_state_deinit(struct sample_state *samples);

/* The record's backtrace if it has one, or else the thread's open calls. */
uint32_t read_stack(struct decoder *decoder, struct buffer *buffer, bool has_backtrace);

/* Adds an event of the current record that fits a slot. The caller sets all fields of its kind. */
ALWAYS_INLINE struct slot *decoder_add(struct decoder *decoder, const struct buffer *buffer,
                                       enum event_kind kind)
{
    assert(slots_of_kind(kind) == 1);
    struct array *events = &decoder->chunk.events;
    struct slot *event = &decoder->lost;
    if (LIKELY((events->count + 1) * sizeof *event <= events->capacity_bytes) ||
        array_reserve(events, sizeof *event, 1))
        event = ARRAY_AT(events, struct slot, events->count++);
    else
        decoder->out_of_memory = true;
    event->time = buffer->time_ns;
    event->thread = buffer->thread;
    event->kind = (uint16_t)kind;
    event->encoded_size = 0;
    decoder->classes |= kind_table[kind].class_bit;
    return event;
}

#define DECODER_ADD(decoder, buffer, kind, ...)                                                    \
    decoder_fill(decoder_add(decoder, buffer, kind), (const uint64_t[]){__VA_ARGS__},              \
                 sizeof((const uint64_t[]){__VA_ARGS__}))

#define DECODER_ADD_WHOLE(decoder, buffer, event_kind, text, ...)                                  \
    decoder_add_whole(decoder, buffer,                                                             \
                      (struct event){.kind = (event_kind), .field = {__VA_ARGS__}}, text)

ALWAYS_INLINE struct slot *decoder_fill(struct slot *event, const uint64_t *fields, size_t size)
{
    /* With memcpy the fields would go through the stack, and stall when loaded in pairs. */
#pragma GCC unroll 8
    for (size_t i = 0; i < size / sizeof *fields; i++)
        event->field[i] = fields[i];
    return event;
}

/* Borrows `text`. */
static inline void event_set_text(struct event *event, const char *text)
{
    event->text = text;
    event->text_size = strnlen(text, EVENT_MAX_TEXT);
}

#define CONTINUATION_BITS UINT64_C(0x8080808080808080)

uint64_t read_long_leb128(struct cursor *cursor, bool is_signed);

enum { SHORT_NUMBER_SIZE = 8 };

/*
 * Returns the end of the number, or NULL if it is not short. Lengths are mostly predictable, so a
 * branch for each lets the next number start early.
 */
ALWAYS_INLINE const uint8_t *read_short_number(const uint8_t *at, bool is_signed, uint64_t *out)
{
    uint64_t value = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SHORT_NUMBER_SIZE; i++) {
        value |= (uint64_t)(at[i] & 0x7f) << 7 * i;
        if (!(at[i] & 0x80)) {
            unsigned spare = 64 - 7 * (i + 1);
            *out = is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
            return at + i + 1;
        }
    }
    return NULL;
}

/* As cursor_leb128, but with one check of the bounds. */
ALWAYS_INLINE uint64_t read_leb128(struct buffer *buffer, bool is_signed)
{
    struct cursor *cursor = &buffer->cursor;
    uint64_t value;
    const uint8_t *end = LIKELY(cursor->end - cursor->at >= SHORT_NUMBER_SIZE)
                             ? read_short_number(cursor->at, is_signed, &value)
                             : NULL;
    if (LIKELY(end)) {
        cursor->at = end;
        return value;
    }
    /* Through a copy, so that the caller's buffer can stay in registers. */
    struct cursor copy = *cursor;
    value = read_long_leb128(&copy, is_signed);
    *cursor = copy;
    return value;
}

ALWAYS_INLINE uint64_t read_number(struct buffer *buffer)
{
    return read_leb128(buffer, false);
}

ALWAYS_INLINE uint64_t read_byte(struct buffer *buffer)
{
    return cursor_fixed(&buffer->cursor, 1);
}

/* How many items follow. Each takes a byte at least, so a damaged count cannot cost much. */
ALWAYS_INLINE uint64_t read_count(struct buffer *buffer)
{
    uint64_t count = read_number(buffer);
    buffer->cursor.failed |= count > cursor_left(&buffer->cursor);
    return buffer->cursor.failed ? 0 : count;
}

ALWAYS_INLINE uint64_t read_pointer(struct buffer *buffer)
{
    return (buffer->pointer_base + read_leb128(buffer, true)) & buffer->pointer_mask;
}

ALWAYS_INLINE uint64_t read_object(struct buffer *buffer)
{
    return (buffer->object_base + read_leb128(buffer, true)) << 3 & buffer->pointer_mask;
}

ALWAYS_INLINE uint64_t read_method_pointer(struct buffer *buffer)
{
    return (buffer->method += read_leb128(buffer, true)) & buffer->pointer_mask;
}

ALWAYS_INLINE struct map_entry *recent_method(struct decoder *decoder, uint64_t method)
{
    return &decoder->definitions.recent_methods[method / sizeof(uint64_t) % RECENT_SLOTS];
}

/* Of the method that was read last. */
ALWAYS_INLINE uint32_t method_location(struct decoder *decoder, const struct buffer *buffer)
{
    uint64_t method = buffer->method & buffer->pointer_mask;
    uint64_t location = map_get(&decoder->definitions.methods, method);
    return LIKELY(location) ? (uint32_t)location : definitions_new_method(decoder, method);
}

ALWAYS_INLINE uint32_t read_method(struct decoder *decoder, struct buffer *buffer)
{
    read_method_pointer(buffer);
    return method_location(decoder, buffer);
}

/* A type id, from a vtable or a class. */
ALWAYS_INLINE uint32_t read_type(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t pointer = read_pointer(buffer);
    uint64_t type = map_get(&decoder->definitions.type_ids, pointer);
    return LIKELY(type) ? (uint32_t)type : definitions_new_type(decoder, pointer);
}

static inline const char *read_string(struct buffer *buffer)
{
    return cursor_string(&buffer->cursor);
}

static inline unsigned decoder_version(const struct decoder *decoder)
{
    return decoder->facts.header.version;
}

/* NULL for thread 0. */
static inline struct mlpd_thread *decoder_thread(const struct decoder *decoder, uint32_t id)
{
    return TABLE_ROW(&decoder->definitions.threads, struct mlpd_thread, (uint64_t)id - 1);
}

#endif
