#include "decode/profile/managed/exceptions.h"

#include "common/hash.h"
#include "decode/profile/managed/objects.h"
#include "decode/profile/rows.h"
#include "decode/profile/stacks.h"
#include "decode/profile/threads.h"

const char *const clause_names[CLAUSE_KINDS] = {
    [CLAUSE_CATCH] = "catch",
    [CLAUSE_FILTER] = "filter",
    [CLAUSE_FINALLY] = "finally",
    [CLAUSE_FAULT] = "fault",
};

static void add_throw(struct profile *profile, struct exceptions *exceptions,
                      const struct event *event)
{
    struct throw_row key = {
        .stack = stacks_id(profile->stacks, event->field[THROW_STACK]),
        .thread = threads_row(event->thread),
        .type = objects_name(profile, event->field[THROW_TYPE], event->field[THROW_OBJECT])};
    uint64_t hash = hash_bytes(&key, sizeof key, 0);
    struct throw_row *row =
        rows_reach(profile, &exceptions->throws, &exceptions->throw_rows, sizeof *row, hash);
    if (row)
        *row = (struct throw_row){key.stack, key.thread, key.type, row->count + 1};
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct exceptions *exceptions = state;
    if (event->kind == EVENT_THROW) {
        add_throw(profile, exceptions, event);
        return;
    }
    struct clause_counts *counts =
        array_reach(&exceptions->clauses, sizeof *counts, threads_row(event->thread));
    if (counts && event->field[CLAUSE_KIND] < CLAUSE_KINDS)
        counts->of_kind[event->field[CLAUSE_KIND]]++;
}

static void deinit(void *state)
{
    map_deinit(&((struct exceptions *)state)->throw_rows);
}

static const struct table_info tables[] = {
    TABLE("throws", struct exceptions, throws, struct throw_row, 0),
    TABLE("clauses", struct exceptions, clauses, struct clause_counts, 0),
    {0},
};

const struct part exceptions_part = {
    sizeof(struct exceptions), tables, EVENT_THROW, EVENT_CLAUSE, .apply = apply, .deinit = deinit};
