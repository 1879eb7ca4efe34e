/* The records of methods being entered and left, which are nearly all of a file that has any. */
#include "decode/mlpd/decoder.h"

void follow_call(struct mlpd_thread *thread, uint32_t location, bool enters)
{
    if (UNLIKELY(!thread))
        return;
    struct array *open = &thread->open_frames;
    if (enters) {
        if (LIKELY((open->count + 1) * sizeof(struct open_frame) <= open->capacity_bytes) ||
            array_reserve(open, sizeof(struct open_frame), 1))
            *ARRAY_AT(open, struct open_frame, open->count++) = (struct open_frame){location, 0};
        return;
    }
    for (size_t depth = open->count; depth && depth + MAX_FRAMES > open->count; depth--) {
        if (ARRAY_AT(open, struct open_frame, depth - 1)->location == location) {
            open->count = depth - 1;
            return;
        }
    }
}

enum { SHORT_CALL_SIZE = 1 + 2 * SHORT_NUMBER_SIZE };

ALWAYS_INLINE uint32_t known_location(struct decoder *decoder, uint64_t method)
{
    struct map_entry *recent = recent_method(decoder, method);
    if (UNLIKELY(recent->key != method))
        *recent = (struct map_entry){method, map_get(&decoder->definitions.methods, method)};
    return (uint32_t)recent->value;
}

/* Always leaves the buffer's last record, so the caller reads one more by the general rules. */
void read_usual_calls(struct decoder *decoder, struct buffer *buffer)
{
    enum { ENTER = METHOD_ENTER << 4 | RECORD_METHOD, LEAVE = METHOD_LEAVE << 4 | RECORD_METHOD };
    struct mlpd_thread *thread = decoder_thread(decoder, buffer->thread);
    if (!thread || !thread->open_frames.count || buffer->pointer_mask != UINT64_MAX)
        return;
    struct open_frame *bottom = thread->open_frames.items;
    struct open_frame *top = bottom + thread->open_frames.count - 1;
    const struct open_frame *ceiling =
        bottom + thread->open_frames.capacity_bytes / sizeof *top - 1;
    struct array *steps = &decoder->chunk.steps;
    struct call_step *step = ARRAY_AT(steps, struct call_step, steps->count);
    const uint8_t *at = buffer->cursor.at;
    const uint8_t *limit = buffer->cursor.end - SHORT_CALL_SIZE;
    uint64_t clock_ns = buffer->clock_ns;
    uint64_t method = buffer->method;
    if ((int64_t)clock_ns < 0)
        return;
    while (at < limit && (*at == ENTER || *at == LEAVE)) {
        uint64_t elapsed_ns;
        uint64_t delta;
        const uint8_t *end = read_short_number(at + 1, false, &elapsed_ns);
        if (UNLIKELY(!end || !(end = read_short_number(end, true, &delta))))
            break;
        uint64_t time_ns = clock_ns + elapsed_ns;
        uint32_t location = known_location(decoder, method + delta);
        if (UNLIKELY(!location || (int64_t)time_ns < 0))
            break;
        if (*at == ENTER) {
            if (UNLIKELY(top == ceiling))
                break;
            *++top = (struct open_frame){location, 0};
            *step++ = (struct call_step){time_ns, location, true, (uint8_t)(end - at)};
            decoder->short_records[ENTER][end - at]++;
        } else {
            if (UNLIKELY(top == bottom || top->location != location))
                break;
            top--;
            *step++ = (struct call_step){time_ns, location, false, (uint8_t)(end - at)};
            decoder->short_records[LEAVE][end - at]++;
        }
        at = end;
        clock_ns = time_ns;
        method += delta;
    }
    thread->open_frames.count = (size_t)(top - bottom) + 1;
    steps->count = (size_t)(step - (struct call_step *)steps->items);
    buffer->cursor.at = at;
    buffer->clock_ns = clock_ns;
    buffer->method = method;
}
