#include "decode/profile/threads.h"

#include "decode/profile/labels.h"

static void apply(struct profile *profile, void *state, const struct event *event)
{
    bool ends = event->kind == EVENT_THREAD_END;
    uint32_t index = threads_row(ends ? event->thread : event->field[THREAD_ID]);
    struct thread_row *row = array_reach(&((struct threads *)state)->rows, sizeof *row, index);
    if (!row || index == THREADS_OTHERS)
        return;
    if (ends) {
        row->ended = true;
        return;
    }
    row->tid = event->field[THREAD_TID];
    row->name = labels_add_event(profile, event);
}

static void keep_labels(struct profile *profile, void *state)
{
    ARRAY_EACH (&((struct threads *)state)->rows, struct thread_row, row)
        labels_keep(profile, &row->name);
}

static const struct table_info tables[] = {
    TABLE("threads", struct threads, rows, struct thread_row, 0),
    {0},
};

const struct part threads_part = {sizeof(struct threads), tables,
                                  EVENT_THREAD,           EVENT_THREAD_END,
                                  .apply = apply,         .keep_labels = keep_labels};
