#include "decode/mlpd/parcel.h"

#include <assert.h>

enum { SLOTS_AHEAD = 64 };

static_assert(sizeof(struct event) == 2 * sizeof(struct slot) &&
                  offsetof(struct event, field) == offsetof(struct slot, field),
              "a slot is half an event");

bool parcel_add(struct parcel *parcel, struct array *list, struct event event)
{
    const char *text = event.text;
    event.text = (const char *)parcel->texts.count;
    return array_append(&parcel->texts, 1, text, event.text_size) &&
           array_append(list, sizeof(struct slot), &event, slots_of_kind(event.kind));
}

size_t parcel_bytes(const struct parcel *parcel)
{
    return (parcel->definitions.count + parcel->events.count) * sizeof(struct slot) +
           parcel->steps.count * sizeof(struct call_step) +
           parcel->stages.count * sizeof(struct stage) + parcel->texts.count;
}

static void deliver_slots(const struct parcel *parcel, const struct slot *slots, size_t at,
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
                event->text_size ? ARRAY_AT(&parcel->texts, char, (size_t)event->text) : "";
        }
        sink.take(sink.context, batch, (size_t)(event - batch));
    }
}

void parcel_deliver(struct parcel *parcel, const struct recipient *recipient)
{
    struct event_sink sink = recipient->sink;
    struct stage done = {0};
    ARRAY_EACH (&parcel->stages, const struct stage, stage) {
        deliver_slots(parcel, parcel->definitions.items, done.definitions, stage->definitions,
                      sink);
        deliver_slots(parcel, parcel->events.items, done.events, stage->events, sink);
        if (stage->steps > done.steps)
            recipient->take_calls(sink.context, stage->thread,
                                  ARRAY_AT(&parcel->steps, struct call_step, done.steps),
                                  stage->steps - done.steps);
        done = *stage;
    }
    deliver_slots(parcel, parcel->definitions.items, done.definitions, parcel->definitions.count,
                  sink);
    parcel->definitions.count = parcel->events.count = parcel->steps.count = 0;
    parcel->stages.count = parcel->texts.count = 0;
}

void parcel_deinit(struct parcel *parcel)
{
    array_deinit(&parcel->definitions);
    array_deinit(&parcel->events);
    array_deinit(&parcel->steps);
    array_deinit(&parcel->stages);
    array_deinit(&parcel->texts);
}
