#include "decode/profile/threads.h"

#include "decode/profile/texts.h"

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
    row->name = texts_add_event(profile, event);
}

static const struct table_info tables[] = {
    TABLE("threads", struct threads, rows, struct thread_row, 0),
    {0},
};

const struct part threads_part = {sizeof(struct threads), tables, EVENT_THREAD, EVENT_THREAD_END,
                                  .apply = apply};
REGISTER(profile_parts, threads_part);
