#include "decode/profile/managed/counters.h"

#include "decode/profile/labels.h"
#include "decode/profile/texts.h"

static void define(struct profile *profile, struct counter_row *row, const struct event *event)
{
    row->section = texts_add_event(profile, event);
    row->name = texts_add_second(profile, event);
    row->type = event->field[COUNTER_TYPE];
    row->unit = event->field[COUNTER_UNIT];
    row->variance = event->field[COUNTER_VARIANCE];
}

static void change(struct counter_row *row, struct counter_point point)
{
    if (row->changes && row->latest.value == point.value)
        return;
    row->latest = point;
    if (row->changes++ % (UINT64_C(1) << row->halvings))
        return;
    if (row->point_count == COUNTER_POINTS) {
        row->point_count /= 2;
        row->halvings++;
        for (size_t i = 0; i < row->point_count; i++)
            row->points[i] = row->points[2 * i];
    }
    row->points[row->point_count++] = point;
}

static void change_text(struct profile *profile, struct counter_row *row, const struct event *event)
{
    size_t size = event->text_size ? strnlen(event->text, event->text_size) : 0;
    const char *latest = texts_get(profile, row->latest.value);
    if (!row->changes || strlen(latest) != size || (size && memcmp(latest, event->text, size) != 0))
        change(row, (struct counter_point){event->time, labels_add_event(profile, event)});
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct array *rows = &((struct counters *)state)->rows;
    uint64_t id = event->field[COUNTER_ID];
    struct counter_row *row = id < MAX_COUNTERS ? array_reach(rows, sizeof *row, id) : NULL;
    if (!row)
        return;
    if (event->kind == EVENT_COUNTER)
        define(profile, row, event);
    else if (event->kind == EVENT_COUNTER_TEXT)
        change_text(profile, row, event);
    else
        change(row, (struct counter_point){event->time, event->field[COUNTER_VALUE_BITS]});
}

static void keep_labels(struct profile *profile, void *state)
{
    ARRAY_EACH (&((struct counters *)state)->rows, struct counter_row, row) {
        if (row->type != COUNTER_STRING)
            continue;
        labels_keep(profile, &row->latest.value);
        for (size_t i = 0; i < row->point_count; i++)
            labels_keep(profile, &row->points[i].value);
    }
}

static const struct table_info tables[] = {
    TABLE("counters", struct counters, rows, struct counter_row, 0),
    {0},
};

const struct part counters_part = {sizeof(struct counters), tables,
                                   EVENT_COUNTER,           EVENT_COUNTER_TEXT,
                                   .apply = apply,          .keep_labels = keep_labels};
