#include "decode/profile/managed/counters.h"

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
        change(row, (struct counter_point){event->time, texts_add_event(profile, event)});
    else
        change(row, (struct counter_point){event->time, event->field[COUNTER_VALUE_BITS]});
}

static const struct table_info tables[] = {
    TABLE("counters", struct counters, rows, struct counter_row, 0),
    {0},
};

const struct part counters_part = {sizeof(struct counters), tables, EVENT_COUNTER,
                                   EVENT_COUNTER_TEXT, .apply = apply};
REGISTER(profile_parts, counters_part);
