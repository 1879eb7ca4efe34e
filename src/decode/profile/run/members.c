#include "decode/profile/run/members.h"

#include "decode/profile/labels.h"
#include "decode/profile/memory/heapshots.h"
#include "decode/profile/process.h"
#include "decode/profile/texts.h"

#include <stdio.h>

static void note_exec(struct profile *profile, const struct event *event)
{
    struct process_row *row = &profile->process->row;
    size_t size;
    const char *cause = event_second_text(event, &size);
    if (size && event->field[EXEC_FLAGS] & EXEC_FAILED) {
        row->unprofiled_count -= row->unprofiled_count > 0;
    } else if (size && !row->unprofiled_count++) {
        char text[600];
        snprintf(text, sizeof text, "%.*s was run, but it %.*s", (int)event->text_size, event->text,
                 (int)size, cause);
        row->unprofiled_cause = texts_add(profile, text, sizeof text);
    }
}

/* What ties a session to its run. */
static void apply(struct profile *profile, void *state, const struct event *event)
{
    (void)state;
    struct process_row *row = &profile->process->row;
    if (event->kind == EVENT_EXEC) {
        note_exec(profile, event);
    } else if (event->kind == EVENT_RUN) {
        row->run_id = row->run_id ? row->run_id : event->field[RUN_ID];
        row->started_unix_ns = event->field[RUN_STARTED_UNIX_NS];
    } else if (event->kind == EVENT_ENDING) {
        row->ending_ns = event->field[ENDING_NS];
    } else if (event->kind == EVENT_RUN_HEAPSHOT) {
        struct heapshot_row *shot = heapshots_get(profile, event->field[RUN_HEAPSHOT_OWN_ID]);
        if (shot)
            shot->id_in_run = event->field[RUN_HEAPSHOT_ID];
    }
}

static void keep_labels(struct profile *profile, void *state)
{
    ARRAY_EACH (&((struct members *)state)->rows, struct member_row, row) {
        labels_keep(profile, &row->name);
        labels_keep(profile, &row->command);
    }
}

static const struct table_info tables[] = {
    TABLE("run", struct members, run, struct run_row, TABLE_SINGLE),
    TABLE("run.members", struct members, rows, struct member_row, 0),
    TABLE("run.programs", struct members, programs, struct program_row, 0),
    TABLE("run.steps", struct members, steps, struct step_row, TABLE_BULKY),
    {0},
};

const struct part members_part = {
    sizeof(struct members), tables,         EVENT_EXEC,
    EVENT_RUN_HEAPSHOT,     .apply = apply, .keep_labels = keep_labels};
