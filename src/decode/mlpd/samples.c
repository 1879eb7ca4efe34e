/* The records that the profiler's own threads write: CPU samples, native symbols and counters. */
#include "decode/mlpd/decoder.h"

#include <stdio.h>

enum { SAMPLE_HIT, SAMPLE_SYMBOL, SAMPLE_BINARY, SAMPLE_COUNTERS, SAMPLE_COUNTER_VALUES };

/* Most symbols come without a size. */
enum { USUAL_SYMBOL_REACH = 4096 };

enum { FIRST_SECTION = 1 << 8, SECTION_OF_PERFORMANCE_COUNTERS = 1 << 15 };
enum { UNIT_SHIFT = 24, VARIANCE_SHIFT = 28 };

struct counter_state {
    uint64_t value;
    bool is_absolute; /* the others are written as deltas */
};

static uint32_t location_at(struct decoder *decoder, uint64_t address)
{
    struct sample_state *samples = &decoder->samples;
    const struct span *method = spans_find(&samples->code, address);
    if (method)
        return (uint32_t)method->value;
    address &= LOCATION_OFFSET_MASK;
    uint32_t location = (uint32_t)map_get(&samples->native_ids, address);
    if (!location) {
        location = definitions_location(decoder, MODULE_NATIVE, address);
        decoder_put(decoder, &samples->native_ids, address, location);
    }
    return location;
}

/* The stack is the managed frames, and on top of them the sampled address unless it is theirs. */
static void read_hit(struct decoder *decoder, struct buffer *buffer)
{
    if (decoder_version(decoder) <= 13)
        read_byte(buffer);
    uint64_t pthread = read_pointer(buffer);
    uint64_t address_count = read_count(buffer);
    uint64_t address = address_count ? read_pointer(buffer) : 0;
    for (uint64_t i = 1; i < address_count; i++)
        read_pointer(buffer);

    uint32_t frames[MAX_FRAMES]; /* innermost first, unlike in other records */
    size_t depth = 0;
    uint64_t count = read_count(buffer);
    for (uint64_t i = 0; i < count; i++) {
        uint32_t location = read_method(decoder, buffer);
        if (depth < MAX_FRAMES)
            frames[depth++] = location;
    }
    if (buffer->cursor.failed)
        return;
    uint32_t leaf = address_count ? location_at(decoder, address) : 0;
    bool is_cut = count > depth || (count && count == decoder->frame_limit);
    uint32_t stack = is_cut ? definitions_cut(decoder) : 0;
    for (size_t i = depth; i > 0; i--)
        stack = definitions_stack(decoder, stack, frames[i - 1]);
    if (leaf && (!depth || leaf != frames[0]))
        stack = definitions_stack(decoder, stack, leaf);
    uint32_t thread = definitions_thread(decoder, pthread, buffer->time_ns);
    DECODER_ADD(decoder, buffer, EVENT_CPU_SAMPLE, stack, 1)->thread = thread;
}

static void read_symbol(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t address = read_pointer(buffer);
    uint64_t size = read_number(buffer);
    const char *name = definitions_string(decoder, read_string(buffer));
    struct span *span = decoder_push(decoder, &decoder->samples.symbols.items, sizeof *span);
    if (span)
        *span = (struct span){address, size ? size : USUAL_SYMBOL_REACH, (uintptr_t)name};
}

/* Symbols follow the samples that need them, and a nearer one may come at any time. */
void samples_name_native_code(struct decoder *decoder)
{
    struct sample_state *samples = &decoder->samples;
    MAP_EACH (&samples->native_ids, entry) {
        const struct span *symbol = entry->value ? spans_find(&samples->symbols, entry->key) : NULL;
        if (symbol)
            definitions_name_location(decoder, (uint32_t)entry->value, MODULE_NATIVE, entry->key,
                                      (const char *)symbol->value);
    }
}

static const char *section_name(uint64_t section)
{
    /* By the bit, from FIRST_SECTION up. Performance counters bring a name of their own. */
    static const char *const names[] = {
        "Mono JIT",      "Mono GC",         "Mono Metadata", "Mono Generics",
        "Mono Security", "Mono Runtime",    "Mono System",   "",
        "Mono Profiler", "Mono Interpreter"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (section == (uint64_t)FIRST_SECTION << i)
            return names[i];
    }
    return "<unknown>";
}

/* NULL, and the buffer fails, if there can be no such counter. */
static struct counter_state *counter_at(struct decoder *decoder, struct buffer *buffer,
                                        uint64_t index)
{
    struct counter_state *counter =
        index < MAX_COUNTERS ? array_reach(&decoder->samples.counters, sizeof *counter, index)
                             : NULL;
    buffer->cursor.failed |= !counter;
    return buffer->cursor.failed ? NULL : counter;
}

static uint64_t read_counter_trait(const struct decoder *decoder, struct buffer *buffer)
{
    return decoder_version(decoder) <= 14 ? read_byte(buffer) : read_number(buffer);
}

static void read_counter(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t section = read_number(buffer);
    bool is_absolute = section == SECTION_OF_PERFORMANCE_COUNTERS;
    const char *category = is_absolute ? read_string(buffer) : section_name(section);
    const char *name = read_string(buffer);
    uint64_t type = read_counter_trait(decoder, buffer);
    uint64_t unit = read_counter_trait(decoder, buffer) >> UNIT_SHIFT;
    uint64_t variance = read_counter_trait(decoder, buffer) >> VARIANCE_SHIFT;
    uint64_t index = read_number(buffer);
    struct counter_state *counter = counter_at(decoder, buffer, index);
    if (!counter)
        return;
    counter->is_absolute = is_absolute;
    char text[2 * 500 + 2];
    int size = snprintf(text, sizeof text, "%.500s%c%.500s", category, '\0', name);
    decoder_define(decoder, (struct event){.kind = EVENT_COUNTER,
                                           .field = {index, type, unit, variance},
                                           .text = text,
                                           .text_size = (size_t)size});
}

static void read_counter_value(struct decoder *decoder, struct buffer *buffer, uint64_t index)
{
    uint64_t type = read_number(buffer);
    buffer->cursor.failed |= type > COUNTER_INTERVAL;
    struct counter_state *counter = counter_at(decoder, buffer, index);
    if (!counter)
        return;
    if (type == COUNTER_STRING) {
        const char *text = read_byte(buffer) ? read_string(buffer) : "";
        DECODER_ADD_WHOLE(decoder, buffer, EVENT_COUNTER_TEXT, text, index);
        return;
    }
    if (type == COUNTER_DOUBLE)
        counter->value = cursor_fixed(&buffer->cursor, sizeof(double));
    else
        counter->value = (counter->is_absolute ? 0 : counter->value) +
                         read_leb128(buffer, type != COUNTER_UINT && type != COUNTER_ULONG);
    if (type == COUNTER_INT)
        counter->value = (uint64_t)(int32_t)counter->value;
    else if (type == COUNTER_UINT)
        counter->value = (uint32_t)counter->value;
    DECODER_ADD(decoder, buffer, EVENT_COUNTER_VALUE, index, counter->value);
}

void read_sample(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    if (subtype == SAMPLE_HIT) {
        read_hit(decoder, buffer);
    } else if (subtype == SAMPLE_SYMBOL) {
        read_symbol(decoder, buffer);
    } else if (subtype == SAMPLE_BINARY && decoder_version(decoder) <= 15) {
        read_pointer(buffer);
        read_number(buffer);
        read_number(buffer);
        read_string(buffer);
    } else if (subtype == SAMPLE_COUNTERS) {
        for (uint64_t count = read_count(buffer); count; count--)
            read_counter(decoder, buffer);
    } else if (subtype == SAMPLE_COUNTER_VALUES) {
        for (uint64_t index; !buffer->cursor.failed && (index = read_number(buffer));)
            read_counter_value(decoder, buffer, index);
    } else {
        buffer->cursor.failed = true;
    }
}

void sample_state_deinit(struct sample_state *samples)
{
    array_deinit(&samples->code.items);
    array_deinit(&samples->symbols.items);
    map_deinit(&samples->native_ids);
    array_deinit(&samples->counters);
}
