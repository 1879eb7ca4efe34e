#include "protocol/codec.h"

uint8_t *codec_put_begin(struct codec *codec, uint8_t *out, uint32_t thread, uint64_t time)
{
    *codec = (struct codec){.thread = thread};
    return codec_put(codec, out, EVENT_BEGIN, time, (uint64_t[]){thread});
}

uint8_t *codec_put_event(struct codec *codec, uint8_t *out, const struct event *event)
{
    out = codec_put_switch(codec, out, event);
    if (event->kind == EVENT_ALLOC)
        return codec_put(codec, out, EVENT_ALLOC, event->time, event->field);
    if (event->kind == EVENT_FREE)
        return codec_put(codec, out, EVENT_FREE, event->time, event->field);
    if (event->kind == EVENT_OBJECT)
        return codec_put(codec, out, EVENT_OBJECT, event->time, event->field);

    out = codec_put(codec, out, event->kind, event->time, event->field);
    if (!(kind_table[event->kind].flags & KIND_TEXT))
        return out;
    size_t size = MIN(event->text_size, EVENT_MAX_TEXT);
    out = varint_put(out, size);
    return size ? mempcpy(out, event->text, size) : out;
}

uint16_t codec_measure(const struct event *event)
{
    uint8_t scratch[2 * CODEC_SLACK];
    struct codec codec = {0};
    uint8_t *end = codec_put(&codec, scratch, event->kind, 0, event->field);
    if (!(kind_table[event->kind].flags & KIND_TEXT))
        return (uint16_t)(end - scratch);
    return (uint16_t)((size_t)(varint_put(end, event->text_size) - scratch) + event->text_size);
}

const uint8_t *codec_get_rest(struct codec *codec, const uint8_t *in, const uint8_t *end,
                              struct event *event)
{
    const struct kind_info *kind = &kind_table[event->kind];
    if (!kind->name)
        return NULL;
    in = codec_get_fields(codec, in, event->kind, event);
    if (event->kind == EVENT_BEGIN)
        *codec = (struct codec){.thread = (uint32_t)event->field[SWITCH_THREAD]};
    else if (event->kind == EVENT_SWITCH)
        codec_switch(codec, (uint32_t)event->field[SWITCH_THREAD]);
    if (!(kind->flags & KIND_TEXT))
        return in;

    uint64_t size;
    in = varint_get(in, &size);
    if (in > end || size > EVENT_MAX_TEXT || size > (size_t)(end - in))
        return NULL;
    event->text = (const char *)in;
    event->text_size = size;
    return in + size;
}
