/* What every source of events yields and every consumer takes. The kinds are in protocol/kinds. */
#ifndef DECODE_EVENT_H
#define DECODE_EVENT_H

#include "protocol/codec.h"

/* Takes events in order. Their texts are valid only during the call. */
struct event_sink {
    void (*take)(void *context, const struct event *events, size_t count);
    void *context;
};

enum { EVENT_BATCH_SIZE = 256 };

/* Gathers events so that a sink is called once for many. Fill event_batch_next, then keep it. */
struct event_batch {
    struct event_sink sink;
    size_t count;
    struct event events[EVENT_BATCH_SIZE];
};

static inline void event_batch_flush(struct event_batch *batch)
{
    if (batch->count)
        batch->sink.take(batch->sink.context, batch->events, batch->count);
    batch->count = 0;
}

static inline struct event *event_batch_next(struct event_batch *batch)
{
    return &batch->events[batch->count];
}

static inline void event_batch_keep(struct event_batch *batch)
{
    if (++batch->count == EVENT_BATCH_SIZE)
        event_batch_flush(batch);
}

/* A WARNING that borrows `text`. */
static inline struct event event_warning(bool incomplete, const char *text)
{
    return (struct event){
        .kind = EVENT_WARNING, .field = {incomplete}, .text = text, .text_size = strlen(text)};
}

/* The second half of a text of the form "first NUL second". */
static inline const char *event_second_text(const struct event *event, size_t *size)
{
    size_t first = event->text_size ? strnlen(event->text, event->text_size) : 0;
    *size = first < event->text_size ? event->text_size - first - 1 : 0;
    return *size ? event->text + first + 1 : "";
}

#endif
