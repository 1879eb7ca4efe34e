#include "decode/mlpd/chunk.h"

#include <assert.h>

enum { SLOTS_AHEAD = 64 };

static_assert(sizeof(struct event) == 2 * sizeof(struct slot) &&
                  offsetof(struct event, field) == offsetof(struct slot, field),
              "a slot is half an event");

bool chunk_add(struct chunk *chunk, struct array *list, struct event event)
{
    const char *text = event.text;
    event.text = (const char *)chunk->texts.count;
    return array_append(&chunk->texts, 1, text, event.text_size) &&
           array_append(list, sizeof(struct slot), &event, slots_of_kind(event.kind));
}

size_t chunk_bytes(const struct chunk *chunk)
{
    return (chunk->definitions.count + chunk->events.count) * sizeof(struct slot) +
           chunk->steps.count * sizeof(struct call_step) +
           chunk->stages.count * sizeof(struct stage) + chunk->texts.count;
}

static void deliver_slots(const struct chunk *chunk, const struct slot *slots, size_t at,
                          size_t end, struct event_sink sink)
{
    struct event batch[EVENT_BATCH_SIZE];
    while (at < end) {
        struct event *event = batch;
        for (; at < end && event < batch + EVENT_BATCH_SIZE; event++, at++) {
            __builtin_prefetch(&slots[at + SLOTS_AHEAD]);
            memcpy(event, &slots[at], sizeof *slots);
            if (LIKELY(slots_of_kind(slots[at].kind) == 1))
                continue;
            memcpy(event, &slots[at++], sizeof *event);
            event->text =
                event->text_size ? ARRAY_AT(&chunk->texts, char, (size_t)event->text) : "";
        }
        sink.take(sink.context, batch, (size_t)(event - batch));
    }
}

void chunk_deliver(struct chunk *chunk, const struct mlpd_consumer *consumer)
{
    struct event_sink sink = consumer->sink;
    struct stage done = {0};
    ARRAY_EACH (&chunk->stages, const struct stage, stage) {
        deliver_slots(chunk, chunk->definitions.items, done.definitions, stage->definitions, sink);
        deliver_slots(chunk, chunk->events.items, done.events, stage->events, sink);
        if (stage->steps > done.steps)
            consumer->take_calls(sink.context, stage->thread,
                                 ARRAY_AT(&chunk->steps, struct call_step, done.steps),
                                 stage->steps - done.steps);
        done = *stage;
    }
    deliver_slots(chunk, chunk->definitions.items, done.definitions, chunk->definitions.count,
                  sink);
    chunk->definitions.count = chunk->events.count = chunk->steps.count = 0;
    chunk->stages.count = chunk->texts.count = 0;
}

void chunk_deinit(struct chunk *chunk)
{
    array_deinit(&chunk->definitions);
    array_deinit(&chunk->events);
    array_deinit(&chunk->steps);
    array_deinit(&chunk->stages);
    array_deinit(&chunk->texts);
}
