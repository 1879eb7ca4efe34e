#include "decode/profile/managed/code.h"

#include "decode/profile/labels.h"
#include "decode/profile/stacks.h"

static void add_code(struct code_figures *figures, uint64_t bytes, uint64_t compile_ns)
{
    figures->count++;
    figures->bytes += bytes;
    figures->compile_ns += compile_ns;
}

static void add_method(struct profile *profile, struct code *code, const uint64_t *field)
{
    uint64_t location =
        stacks_translate(&profile->stacks->location_ids, field[JIT_METHOD_LOCATION]);
    add_code(&code->totals.methods, field[JIT_METHOD_SIZE], field[JIT_METHOD_NS]);
    struct code_figures *row = array_reach(&code->methods, sizeof *row, location);
    if (row)
        add_code(row, field[JIT_METHOD_SIZE], field[JIT_METHOD_NS]);
}

static void drop_unloaded(struct profile *profile, struct code *code)
{
    struct unit_row *rows = code->units.items;
    size_t kept = 0;
    for (size_t i = 0; i < code->units.count; i++) {
        if (rows[i].is_unloaded)
            continue;
        rows[kept++] = rows[i];
        profile_map_put(profile, &code->loaded[rows[i].kind], rows[i].id, kept);
    }
    code->units.count = kept;
    code->unloaded = 0;
}

static void load(struct profile *profile, struct code *code, const struct event *event)
{
    uint64_t kind = event->field[LOAD_KIND];
    uint64_t id = event->field[LOAD_ID];
    struct unit_row *row =
        TABLE_ROW(&code->units, struct unit_row, map_get(&code->loaded[kind], id) - 1);
    if (!row && (row = PROFILE_ADD(profile, &code->units, struct unit_row))) {
        *row = (struct unit_row){kind, id, event->field[LOAD_PARENT], .loaded_ns = event->time};
        profile_map_put(profile, &code->loaded[kind], id, code->units.count);
        code->totals.loads[kind]++;
    }
    if (row && event->text_size)
        row->name = labels_add_event(profile, event);
}

static void unload(struct profile *profile, struct code *code, uint64_t kind, uint64_t id)
{
    struct unit_row *row =
        TABLE_ROW(&code->units, struct unit_row, map_remove(&code->loaded[kind], id) - 1);
    if (!row)
        return;
    row->is_unloaded = true;
    code->totals.unloads[kind]++;
    if (++code->unloaded > code->units.count / 2 && code->units.count > CODE_UNITS_KEPT)
        drop_unloaded(profile, code);
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct code *code = state;
    const uint64_t *field = event->field;
    if (event->kind == EVENT_JIT_METHOD)
        add_method(profile, code, field);
    else if (event->kind == EVENT_JIT_BUFFER && field[JIT_BUFFER_KIND] < CODE_BUFFER_KINDS)
        add_code(&code->totals.buffers[field[JIT_BUFFER_KIND]], field[JIT_BUFFER_SIZE], 0);
    else if (event->kind == EVENT_LOAD && field[LOAD_KIND] < UNIT_KINDS)
        load(profile, code, event);
    else if (event->kind == EVENT_UNLOAD && field[LOAD_KIND] < UNIT_KINDS)
        unload(profile, code, field[LOAD_KIND], field[LOAD_ID]);
}

static void deinit(void *state)
{
    for (size_t kind = 0; kind < UNIT_KINDS; kind++)
        map_deinit(&((struct code *)state)->loaded[kind]);
}

static void keep_labels(struct profile *profile, void *state)
{
    ARRAY_EACH (&((struct code *)state)->units, struct unit_row, row)
        labels_keep(profile, &row->name);
}

static const struct table_info tables[] = {
    TABLE("code", struct code, totals, struct code_totals, TABLE_SINGLE),
    TABLE("code.methods", struct code, methods, struct code_figures, 0),
    TABLE("code.units", struct code, units, struct unit_row, 0),
    {0},
};

const struct part code_part = {sizeof(struct code), tables,         EVENT_JIT_METHOD,
                               EVENT_UNLOAD,        .apply = apply, .keep_labels = keep_labels,
                               .deinit = deinit};
