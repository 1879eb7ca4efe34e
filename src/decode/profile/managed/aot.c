#include "decode/profile/managed/aot.h"

#include "decode/profile/texts.h"

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct aot *aot = state;
    const uint64_t *field = event->field;
    uint64_t owner = map_get(&aot->rows, field[AOT_RECORD_OWNER]);
    uint64_t arguments = map_get(&aot->rows, field[AOT_RECORD_ARGUMENTS]);
    bool is_whole =
        !owner == !field[AOT_RECORD_OWNER] && !arguments == !field[AOT_RECORD_ARGUMENTS];
    struct aot_row *row;
    if (!is_whole || map_get(&aot->rows, field[AOT_RECORD_KEY]) ||
        !(row = PROFILE_ADD(profile, &aot->records, struct aot_row)))
        return;
    *row = (struct aot_row){field[AOT_RECORD_WHAT], owner, arguments, field[AOT_RECORD_COUNT],
                            .first = texts_add_event(profile, event)};
    row->second = texts_add_second(profile, event);
    profile_map_put(profile, &aot->rows, field[AOT_RECORD_KEY], aot->records.count);
}

static void deinit(void *state)
{
    map_deinit(&((struct aot *)state)->rows);
}

static const struct table_info tables[] = {
    TABLE("aot_records", struct aot, records, struct aot_row, 0),
    {0},
};

const struct part aot_part = {sizeof(struct aot), tables,         EVENT_AOT_RECORD,
                              EVENT_AOT_RECORD,   .apply = apply, .deinit = deinit};
