#include "decode/packed.h"

#include <stdlib.h>

bool packed_init(struct packed_batch *batch, size_t capacity)
{
    /* Most of the room for others is never touched, and so takes no memory. */
    *batch = (struct packed_batch){malloc(capacity * sizeof *batch->heap),
                                   malloc(capacity * sizeof *batch->others),
                                   .positions = malloc(capacity * sizeof *batch->positions)};
    return batch->heap && batch->others && batch->positions;
}

void packed_deinit(struct packed_batch *batch)
{
    free(batch->heap);
    free(batch->others);
    free(batch->positions);
    *batch = (struct packed_batch){0};
}

void packed_deliver(const struct packed_batch *batch, struct event_sink sink)
{
    struct event_batch plain;
    plain.sink = sink;
    plain.count = 0;
    for (size_t heap = 0, other = 0, end;; other = end) {
        for (; heap < packed_position(batch, other); heap++) {
            heap_event_unpack(&batch->heap[heap], event_batch_next(&plain));
            event_batch_keep(&plain);
        }
        event_batch_flush(&plain);
        if (other == batch->other_count)
            return;
        end = packed_end_of_others(batch, other);
        sink.take(sink.context, batch->others + other, end - other);
    }
}

void packed_take(struct packed_sink sink, const struct event *events, size_t count)
{
    struct packed_storage storage;
    struct packed_batch batch = packed_in(&storage);
    for (size_t i = 0; i < count; i++) {
        *packed_next(&batch) = events[i];
        packed_keep(&batch);
        if (packed_count(&batch) == EVENT_BATCH_SIZE || i + 1 == count)
            packed_flush(&batch, sink);
    }
}
