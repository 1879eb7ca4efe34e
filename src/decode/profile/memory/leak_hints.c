#include "decode/profile/memory/leak_hints.h"

#include "decode/profile/fork/sharing.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/memory/live_search.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

static void change_regions(struct profile *profile, struct array *regions,
                           const struct event *event)
{
    struct root_region region = {event->field[ROOT_REGION_START], event->field[ROOT_REGION_SIZE]};
    if (event->field[ROOT_REGION_IS_ADDED]) {
        struct root_region *row = PROFILE_ADD(profile, regions, struct root_region);
        if (row)
            *row = region;
        return;
    }
    for (size_t i = regions->count; i-- > 0;) {
        if (memcmp(ARRAY_AT(regions, struct root_region, i), &region, sizeof region) == 0) {
            array_remove(regions, sizeof region, i, 1);
            return;
        }
    }
}

static void ignore(struct profile *profile, const struct event *event)
{
    const struct live *live = &profile->allocs->live;
    uint64_t start = event->field[IGNORE_ADDRESS];
    if (event->field[IGNORE_WHAT] == IGNORE_BLOCK)
        sharing_end(profile);
    if (event->field[IGNORE_WHAT] != IGNORE_BLOCK)
        allocs_ignore_thread(profile, event->thread, event->field[IGNORE_WHAT] == IGNORE_BEGIN);
    else if (live_find(live, start).site || live_around(live, start, &start).site)
        allocs_ignore_block(profile, event->thread, start);
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct leak_hints *hints = state;
    struct callee_row *row;
    if (event->kind == EVENT_ROOT_REGION)
        change_regions(profile, &hints->regions, event);
    else if (event->kind == EVENT_IGNORE)
        ignore(profile, event);
    else if ((row = PROFILE_ADD(profile, &hints->callees, struct callee_row)))
        *row = (struct callee_row){
            stacks_translate(&profile->stacks->location_ids, event->field[CALLEE_LOCATION]),
            texts_add_event(profile, event)};
}

static const struct table_info tables[] = {
    TABLE("root_regions", struct leak_hints, regions, struct root_region, TABLE_INHERITED),
    TABLE("callees", struct leak_hints, callees, struct callee_row, TABLE_INHERITED),
    {0},
};

const struct part leak_hints_part = {sizeof(struct leak_hints), tables, EVENT_CALLEE, EVENT_IGNORE,
                                     .apply = apply};
