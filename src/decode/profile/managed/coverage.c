#include "decode/profile/managed/coverage.h"

#include "common/hash.h"
#include "decode/profile/texts.h"

static void add_method(struct profile *profile, struct coverage *coverage,
                       const struct event *event)
{
    uint64_t key = event->field[SOURCE_METHOD_KEY];
    struct source_method_row *row;
    if (map_get(&coverage->method_rows, key) ||
        !(row = PROFILE_ADD(profile, &coverage->methods, struct source_method_row)))
        return;
    row->assembly = texts_add_event(profile, event);
    row->name = texts_add_second(profile, event);
    profile_map_put(profile, &coverage->method_rows, key, coverage->methods.count);
}

static uint64_t statement_key(uint64_t method, uint64_t offset, bool is_counted)
{
    uint64_t words[] = {method, offset, is_counted};
    return hash_bytes(words, sizeof words, 0);
}

static void add_statement(struct profile *profile, struct coverage *coverage,
                          const struct event *event)
{
    const uint64_t *field = event->field;
    bool is_counted = field[STATEMENT_IS_COUNTED];
    uint64_t key = statement_key(field[STATEMENT_METHOD], field[STATEMENT_OFFSET], is_counted);
    uint64_t index = map_get(&coverage->method_rows, field[STATEMENT_METHOD]) - 1;
    struct source_method_row *method =
        TABLE_ROW(&coverage->methods, struct source_method_row, index);
    struct statement_row *row;
    if (!method || map_get(&coverage->statement_rows, key) ||
        !(row = PROFILE_ADD(profile, &coverage->statements, struct statement_row)))
        return;
    method->is_counted |= is_counted;
    *row = (struct statement_row){index, field[STATEMENT_OFFSET], is_counted,
                                  .file = texts_add_event(profile, event),
                                  .line = field[STATEMENT_LINE]};
    profile_map_put(profile, &coverage->statement_rows, key, coverage->statements.count);
}

static void add_runs(struct coverage *coverage, const struct event *event)
{
    uint64_t key = statement_key(event->field[RUNS_METHOD], event->field[RUNS_OFFSET], true);
    struct statement_row *row = TABLE_ROW(&coverage->statements, struct statement_row,
                                          map_get(&coverage->statement_rows, key) - 1);
    if (row)
        row->runs += event->field[RUNS_COUNT];
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    if (event->kind == EVENT_SOURCE_METHOD)
        add_method(profile, state, event);
    else if (event->kind == EVENT_STATEMENT)
        add_statement(profile, state, event);
    else
        add_runs(state, event);
}

static void deinit(void *state)
{
    struct coverage *coverage = state;
    map_deinit(&coverage->method_rows);
    map_deinit(&coverage->statement_rows);
}

static const struct table_info tables[] = {
    TABLE("source_methods", struct coverage, methods, struct source_method_row, 0),
    TABLE("statements", struct coverage, statements, struct statement_row, 0),
    {0},
};

const struct part coverage_part = {sizeof(struct coverage), tables,
                                   EVENT_SOURCE_METHOD,     EVENT_RUNS,
                                   .apply = apply,          .deinit = deinit};
