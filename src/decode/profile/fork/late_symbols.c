#include "decode/profile/fork/late_symbols.h"

#include "decode/profile/stacks.h"

#include <pthread.h>
#include <stdlib.h>

/* In an array of bytes, each is followed by its text. */
struct record {
    uint64_t field[SYMBOL_FLAGS + 1];
    size_t text_size;
};

struct symbol_store {
    _Atomic size_t references;
    pthread_mutex_t lock;
    struct array records;
    struct map places;
};

static bool publish(struct late_symbols *symbols)
{
    struct array *arriving = &symbols->arriving;
    if (!arriving->count)
        return true;
    struct record first;
    memcpy(&first, arriving->items, sizeof first);
    uint64_t place = stacks_place(first.field[SYMBOL_MODULE_KEY], first.field[SYMBOL_OFFSET]);
    struct symbol_store *store = symbols->store;
    pthread_mutex_lock(&store->lock);
    bool fits = map_get(&store->places, place) ||
                (array_append(&store->records, 1, arriving->items, arriving->count) &&
                 map_put(&store->places, place, 1));
    pthread_mutex_unlock(&store->lock);
    arriving->count = 0;
    return fits;
}

bool late_symbols_share(struct late_symbols *parent, struct late_symbols *child)
{
    if (!parent->store) {
        if (!(parent->store = malloc(sizeof *parent->store)))
            return false;
        *parent->store = (struct symbol_store){1, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    atomic_fetch_add(&parent->store->references, 1);
    child->store = parent->store;
    return publish(parent);
}

bool late_symbols_add(struct late_symbols *symbols, const struct event *event)
{
    struct record record = {.text_size = event->text_size};
    memcpy(record.field, event->field, sizeof record.field);
    return (event->field[SYMBOL_DEPTH] || publish(symbols)) &&
           array_reserve(&symbols->arriving, 1, sizeof record + event->text_size) &&
           array_append(&symbols->arriving, 1, &record, sizeof record) &&
           array_append(&symbols->arriving, 1, event->text, event->text_size);
}

static void replay(const struct array *records, struct event_sink sink)
{
    struct record record;
    for (size_t at = 0; at < records->count; at += sizeof record + record.text_size) {
        const char *start = ARRAY_AT(records, const char, at);
        memcpy(&record, start, sizeof record);
        struct event event = {
            .kind = EVENT_SYMBOL, .text = start + sizeof record, .text_size = record.text_size};
        memcpy(event.field, record.field, sizeof record.field);
        sink.take(sink.context, &event, 1);
    }
}

void late_symbols_replay(const struct late_symbols *symbols, struct event_sink sink)
{
    pthread_mutex_lock(&symbols->store->lock);
    replay(&symbols->store->records, sink);
    pthread_mutex_unlock(&symbols->store->lock);
    replay(&symbols->arriving, sink);
}

void late_symbols_deinit(struct late_symbols *symbols)
{
    struct symbol_store *store = symbols->store;
    if (store && atomic_fetch_sub(&store->references, 1) == 1) {
        array_deinit(&store->records);
        map_deinit(&store->places);
        free(store);
    }
    array_deinit(&symbols->arriving);
}
