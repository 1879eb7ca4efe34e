/* Reads a buffer record by record. The frequent kinds are here: allocations, calls, heap objects.
 */
#include "decode/mlpd/decoder.h"

#include <stdio.h>
#include <stdlib.h>

enum { ALLOC_WITH_BACKTRACE = 1 };
enum { EXCEPTION_THROW, EXCEPTION_CLAUSE, EXCEPTION_THROW_WITH_BACKTRACE = 8 };
enum { RUNTIME_HELPER = 1, HELPER_WITH_NAME = 5 };
enum { META_SYNC_POINT, META_AOT_ID };

uint64_t read_long_leb128(struct cursor *cursor, bool is_signed)
{
    return cursor_leb128(cursor, is_signed);
}

void decoder_define(struct decoder *decoder, struct event event)
{
    decoder->out_of_memory |= !chunk_add(&decoder->chunk, &decoder->chunk.definitions, event);
}

void decoder_add_whole(struct decoder *decoder, const struct buffer *buffer, struct event event,
                       const char *text)
{
    event.time = buffer->time_ns;
    event.thread = buffer->thread;
    event_set_text(&event, text);
    decoder->classes |= kind_table[event.kind].class_bit;
    decoder->out_of_memory |= !chunk_add(&decoder->chunk, &decoder->chunk.events, event);
}

void decoder_put(struct decoder *decoder, struct map *map, uint64_t key, uint64_t value)
{
    decoder->out_of_memory |= value && !map_put(map, key, value);
}

void *decoder_push(struct decoder *decoder, struct array *array, size_t item_size)
{
    void *item = array_extend(array, item_size, 1);
    decoder->out_of_memory |= !item;
    return item;
}

/* A class that was asked for counts as measured even if nothing of it happened. */
static uint32_t classes_asked_for(const char *arguments)
{
    static const struct {
        const char *option;
        uint32_t classes;
    } options[] = {
        {"alloc", CLASS_ALLOC | CLASS_GC},
        {"gc", CLASS_GC},
        {"heapshot", CLASS_GC},
        {"monitor", CLASS_LOCKS},
        {"exception", CLASS_EXCEPTIONS},
        {"legacy", CLASS_GC | CLASS_LOCKS | CLASS_EXCEPTIONS},
    };
    uint32_t on = 0;
    uint32_t off = 0;
    for (const char *word = arguments; *(word += strspn(word, ":,")); word += strcspn(word, ":,")) {
        bool negated = strncmp(word, "no", 2) == 0;
        const char *name = negated ? word + 2 : word;
        for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
            size_t length = strlen(options[i].option);
            if (strcspn(name, ",=") == length && strncmp(name, options[i].option, length) == 0)
                *(negated ? &off : &on) |= options[i].classes;
        }
    }
    return on & ~off;
}

/* Mono keeps 32 frames, or fewer if it is told to. */
static uint64_t frame_limit(const char *arguments)
{
    enum { MONO_MAX_FRAMES = 32 };
    const char *option = strstr(arguments, "maxframes=");
    uint64_t asked = option ? strtoull(strchr(option, '=') + 1, NULL, 10) : MONO_MAX_FRAMES;
    return MIN(asked, MONO_MAX_FRAMES);
}

static void announce_classes(struct decoder *decoder)
{
    if (decoder->classes != decoder->announced_classes)
        decoder_define(decoder, (struct event){.kind = EVENT_ENABLED, .field = {decoder->classes}});
    decoder->announced_classes = decoder->classes;
}

static void define_module(struct decoder *decoder, uint64_t key, const char *path)
{
    struct event module = {.kind = EVENT_MODULE, .field = {key}};
    event_set_text(&module, path);
    decoder_define(decoder, module);
}

void decoder_begin(struct decoder *decoder)
{
    const struct mlpd_header *header = &decoder->facts.header;
    char text[sizeof header->arguments + 32];
    int size = snprintf(text, sizeof text, "mono%cmono --profile=%s", '\0', header->arguments);
    decoder_define(
        decoder, (struct event){.kind = EVENT_PROCESS,
                                .field = {[PROCESS_PID] = header->pid,
                                          [PROCESS_FLAGS] = PROCESS_IS_ROOT | PROCESS_MARKS_STACKS |
                                                            RUNTIME_MONO << PROCESS_RUNTIME_SHIFT},
                                .text = text,
                                .text_size = (size_t)size});
    decoder_define(decoder,
                   (struct event){.kind = EVENT_STARTED, .field = {header->started_unix_ms}});
    define_module(decoder, MODULE_MANAGED, MANAGED_MODULE_PATH);
    define_module(decoder, MODULE_NATIVE, MLPD_NATIVE_MODULE_PATH);
    decoder->frame_limit = frame_limit(header->arguments);
    decoder->classes = classes_asked_for(header->arguments);
    announce_classes(decoder);
}

/* What is not inlined works on a copy, so that the buffer itself can stay in registers. */
ALWAYS_INLINE void take_back(struct buffer *buffer, const struct buffer *copy)
{
    buffer->cursor.at = copy->cursor.at;
    buffer->cursor.failed = copy->cursor.failed;
    buffer->clock_ns = copy->clock_ns;
    buffer->method = copy->method;
    buffer->thread = copy->thread;
}

ALWAYS_INLINE uint32_t open_stack(struct decoder *decoder, const struct mlpd_thread *thread)
{
    struct open_frame *frames = thread ? thread->open_frames.items : NULL;
    size_t count = thread ? thread->open_frames.count : 0;
    size_t known = count;
    while (known && !frames[known - 1].stack)
        known--;
    uint32_t stack = known ? frames[known - 1].stack : 0;
    for (; known < count; known++) {
        /* The slot does not depend on the caller's stack, so the look-ups overlap. */
        uint32_t location = frames[known].location;
        struct map_entry *recent =
            &decoder->definitions.recent_stacks[(known * 37 + location) % RECENT_SLOTS];
        uint64_t key = (uint64_t)stack << 32 | location;
        if (UNLIKELY(recent->key != key))
            *recent = (struct map_entry){key, definitions_stack(decoder, stack, location)};
        stack = frames[known].stack = (uint32_t)recent->value;
    }
    return stack;
}

ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Hashes the next `count` numbers, at least one. 0 if the buffer ends too soon to tell their size.
 */
ALWAYS_INLINE uint64_t hash_numbers(struct cursor cursor, uint64_t count, uint64_t hash,
                                    size_t *size)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    for (const uint8_t *at = cursor.at; cursor.end - at >= (ptrdiff_t)sizeof word;
         at += sizeof word) {
        memcpy(&word, at, sizeof word);
        /* Each byte of this holds how many numbers have ended by that byte. */
        uint64_t ended = ((~word & CONTINUATION_BITS) >> 7) * ones;
        if (ended >> 56 >= count) {
            uint64_t reached = (ended + (0x80 - count) * ones) & CONTINUATION_BITS;
            *size = (size_t)(at - cursor.at) + (size_t)__builtin_ctzll(reached) / 8 + 1;
            return mix(hash, word & (reached ^ (reached - 1)));
        }
        count -= ended >> 56;
        hash = mix(hash, word);
    }
    return 0;
}

/*
 * Frames are deltas from the frame before, so after the first one a stack always has the same
 * bytes. Looking those up costs far less than decoding them.
 */
ALWAYS_INLINE uint32_t read_backtrace(struct decoder *decoder, struct buffer *buffer)
{
    const struct definitions *definitions = &decoder->definitions;
    uint64_t count = read_count(buffer);
    if (!count)
        return 0;
    uint64_t method = read_method_pointer(buffer);
    size_t size = 0;
    /* The method comes last, since it has to wait for the look-up of the backtrace before. */
    uint64_t key = mix(0, count);
    key = --count ? hash_numbers(buffer->cursor, count, key, &size) : key;
    key = key ? mix(key, method) : 0;
    const struct backtrace_end *end = TABLE_ROW(&definitions->backtrace_ends, struct backtrace_end,
                                                map_get(&definitions->backtraces, key) - 1);
    if (LIKELY(end)) {
        buffer->cursor.at += size;
        buffer->method = end->method;
        return end->stack;
    }
    struct buffer copy = *buffer;
    uint32_t stack = read_new_backtrace(decoder, &copy, count, key);
    take_back(buffer, &copy);
    return stack;
}

uint32_t read_stack(struct decoder *decoder, struct buffer *buffer, bool has_backtrace)
{
    return has_backtrace ? read_backtrace(decoder, buffer)
                         : open_stack(decoder, decoder_thread(decoder, buffer->thread));
}

ALWAYS_INLINE void read_alloc(struct decoder *decoder, struct buffer *buffer, bool has_backtrace)
{
    uint32_t type = read_type(decoder, buffer);
    uint64_t object = read_object(buffer);
    uint64_t size = read_number(buffer);
    uint32_t stack = has_backtrace ? read_backtrace(decoder, buffer)
                                   : open_stack(decoder, decoder_thread(decoder, buffer->thread));
    DECODER_ADD(decoder, buffer, EVENT_OBJECT, object, size, stack, type);
}

ALWAYS_INLINE void read_call(struct decoder *decoder, struct buffer *buffer, const uint8_t *record,
                             bool enters)
{
    uint32_t location = read_method(decoder, buffer);
    follow_call(decoder_thread(decoder, buffer->thread), location, enters);
    if (decoder->makes_steps) {
        decoder->classes |= CLASS_CALLS;
        struct array *steps = &decoder->chunk.steps;
        *ARRAY_AT(steps, struct call_step, steps->count++) = (struct call_step){
            buffer->time_ns, location, enters, (uint8_t)(buffer->cursor.at - record)};
    } else if (enters) {
        DECODER_ADD(decoder, buffer, EVENT_ENTER, location);
    } else {
        DECODER_ADD(decoder, buffer, EVENT_LEAVE, location);
    }
}

/* A record of size 0 holds further references of the object before it. */
ALWAYS_INLINE void read_heap_object(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t object = read_object(buffer);
    uint32_t type = read_type(decoder, buffer);
    uint64_t size = read_number(buffer);
    if (decoder_version(decoder) >= 16)
        read_byte(buffer);
    if (size)
        DECODER_ADD(decoder, buffer, EVENT_WALK_OBJECT, object, size, type);
    for (uint64_t count = read_count(buffer); count; count--) {
        read_number(buffer);
        uint64_t target = read_object(buffer);
        DECODER_ADD(decoder, buffer, EVENT_WALK_REFERENCE, target);
    }
}

static void read_exception(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    if (subtype == EXCEPTION_CLAUSE) {
        uint64_t kind = read_byte(buffer);
        read_number(buffer);
        uint32_t location = read_method(decoder, buffer);
        if (decoder_version(decoder) > 13)
            read_object(buffer);
        DECODER_ADD(decoder, buffer, EVENT_CLAUSE, kind, location);
    } else if (subtype == EXCEPTION_THROW || subtype == EXCEPTION_THROW_WITH_BACKTRACE) {
        uint64_t object = read_object(buffer);
        uint32_t stack = read_stack(decoder, buffer, subtype != EXCEPTION_THROW);
        DECODER_ADD(decoder, buffer, EVENT_THROW, object, stack, 0);
    } else {
        buffer->cursor.failed = true;
    }
}

static void read_helper(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t kind = read_byte(buffer) - (decoder_version(decoder) <= 13);
    uint64_t code = read_pointer(buffer);
    uint64_t size = read_number(buffer);
    const char *name = kind == HELPER_WITH_NAME ? read_string(buffer) : "";
    DECODER_ADD_WHOLE(decoder, buffer, EVENT_JIT_BUFFER, name, code, size, kind);
}

static void skip_coverage(struct buffer *buffer, unsigned subtype)
{
    static const struct {
        unsigned strings, numbers;
    } layouts[] = {{3, 3}, {5, 3}, {0, 5}, {2, 3}};
    buffer->cursor.failed |= subtype >= ARRAY_SIZE(layouts);
    for (unsigned i = 0; !buffer->cursor.failed && i < layouts[subtype].strings; i++)
        read_string(buffer);
    for (unsigned i = 0; !buffer->cursor.failed && i < layouts[subtype].numbers; i++)
        read_number(buffer);
}

static void end_stage(struct decoder *decoder, uint32_t thread)
{
    struct chunk *chunk = &decoder->chunk;
    struct stage *stage = decoder_push(decoder, &chunk->stages, sizeof *stage);
    if (stage)
        *stage = (struct stage){0, chunk->events.count, chunk->steps.count, thread};
}

static NOINLINE void read_rare(struct decoder *decoder, struct buffer *buffer, unsigned type,
                               unsigned subtype)
{
    /* It may end a thread. */
    if (type == RECORD_METADATA && decoder->makes_steps)
        end_stage(decoder, buffer->thread);
    if (type == RECORD_HEAP)
        read_heap(decoder, buffer, subtype);
    else if (type == RECORD_GC)
        read_gc(decoder, buffer, subtype);
    else if (type == RECORD_METADATA)
        read_metadata(decoder, buffer, subtype);
    else if (type == RECORD_METHOD && subtype == METHOD_DEFINITION)
        read_method_definition(decoder, buffer);
    else if (type == RECORD_EXCEPTION)
        read_exception(decoder, buffer, subtype);
    else if (type == RECORD_MONITOR)
        read_monitor(decoder, buffer, subtype);
    else if (type == RECORD_SAMPLE)
        read_sample(decoder, buffer, subtype);
    else if (type == RECORD_RUNTIME && subtype == RUNTIME_HELPER)
        read_helper(decoder, buffer);
    else if (type == RECORD_COVERAGE && decoder_version(decoder) <= 15)
        skip_coverage(buffer, subtype);
    else if (type == RECORD_META && subtype == META_SYNC_POINT)
        read_byte(buffer);
    else if (type == RECORD_META && subtype == META_AOT_ID)
        read_string(buffer);
    else
        buffer->cursor.failed = true;
}

static void count_records(struct mlpd_record_stats *stats, uint64_t size, uint64_t count)
{
    if (size < stats->min || !stats->count)
        stats->min = size;
    if (size > stats->max)
        stats->max = size;
    stats->count += count;
    stats->bytes += size * count;
}

void decoder_sum_records(struct decoder *decoder)
{
    for (size_t first = 0; first <= UINT8_MAX; first++) {
        for (size_t size = 0; size < SHORT_RECORD_LIMIT; size++) {
            uint64_t count = decoder->short_records[first][size];
            if (count)
                count_records(&decoder->facts.records[first], size, count);
        }
    }
}

/* Returns where the last record began. */
ALWAYS_INLINE const uint8_t *read_records(struct decoder *decoder, struct buffer *buffer)
{
    struct cursor *cursor = &buffer->cursor;
    const struct array *events = &decoder->chunk.events;
    const uint8_t *record = cursor->at;
    while (!cursor->failed && cursor->at < cursor->end) {
        if ((*cursor->at & 0xf) == RECORD_METHOD && decoder->makes_steps) {
            struct buffer copy = *buffer;
            read_usual_calls(decoder, &copy);
            take_back(buffer, &copy);
        }
        record = cursor->at;
        size_t first_event = events->count;
        unsigned first = (unsigned)read_byte(buffer);
        /* A step back in time is a delta that wraps around. */
        buffer->clock_ns += read_number(buffer);
        buffer->time_ns = (int64_t)buffer->clock_ns > 0 ? buffer->clock_ns : 0;

        if (first == (METHOD_ENTER << 4 | RECORD_METHOD))
            read_call(decoder, buffer, record, true);
        else if (first == (METHOD_LEAVE << 4 | RECORD_METHOD) ||
                 first == (METHOD_UNWIND << 4 | RECORD_METHOD))
            read_call(decoder, buffer, record, false);
        else if (first == RECORD_ALLOC || first == (ALLOC_WITH_BACKTRACE << 4 | RECORD_ALLOC))
            read_alloc(decoder, buffer, first != RECORD_ALLOC);
        else if (first == (HEAP_OBJECT << 4 | RECORD_HEAP))
            read_heap_object(decoder, buffer);
        else {
            struct buffer copy = *buffer;
            read_rare(decoder, &copy, first & 0xf, first >> 4);
            take_back(buffer, &copy);
        }

        size_t size = (size_t)(cursor->at - record);
        if (LIKELY(size < SHORT_RECORD_LIMIT))
            decoder->short_records[first][size]++;
        else
            count_records(&decoder->facts.records[first], size, 1);
        if (LIKELY(first_event < events->count))
            ARRAY_AT(events, struct slot, first_event)->encoded_size =
                (uint16_t)MIN(size, UINT16_MAX);
    }
    return record;
}

bool decoder_read(struct decoder *decoder, const uint8_t *data, size_t size, size_t *damage)
{
    struct buffer buffer = {{data + 8, data + size, false}, .pointer_mask = UINT64_MAX};
    uint64_t time_base = cursor_fixed(&buffer.cursor, 8);
    buffer.pointer_base = cursor_fixed(&buffer.cursor, 8);
    buffer.object_base = cursor_fixed(&buffer.cursor, 8);
    uint64_t pthread = cursor_fixed(&buffer.cursor, 8);
    buffer.method = cursor_fixed(&buffer.cursor, 8);
    if (decoder->facts.header.pointer_size == 4)
        buffer.pointer_mask = UINT32_MAX;
    if (!decoder->has_start)
        decoder->start_ns = time_base;
    decoder->has_start = true;
    buffer.thread = definitions_thread(decoder, pthread & buffer.pointer_mask, UINT64_MAX);
    buffer.clock_ns = time_base - decoder->start_ns;

    struct chunk *chunk = &decoder->chunk;
    /* A call takes three bytes at least, and the header's size covers a last one that is cut. */
    if (decoder->makes_steps && !array_reserve(&chunk->steps, sizeof(struct call_step), size / 3)) {
        decoder->out_of_memory = true;
        return true;
    }
    const struct chunk before = *chunk;
    *damage = (size_t)(read_records(decoder, &buffer) - data);
    if (buffer.cursor.failed) {
        chunk->events.count = before.events.count;
        chunk->steps.count = before.steps.count;
        chunk->stages.count = before.stages.count;
        return false;
    }
    decoder->facts.buffers++;
    decoder->latest_ns = MAX(buffer.time_ns, decoder->latest_ns);
    announce_classes(decoder);
    end_stage(decoder, buffer.thread);
    for (size_t i = before.stages.count; i < chunk->stages.count; i++)
        ARRAY_AT(&chunk->stages, struct stage, i)->definitions = chunk->definitions.count;
    return true;
}

void decoder_deinit(struct decoder *decoder)
{
    chunk_deinit(&decoder->chunk);
    definitions_deinit(&decoder->definitions);
    origins_deinit(&decoder->origins);
    heap_state_deinit(&decoder->heap);
    sample_state_deinit(&decoder->samples);
}
