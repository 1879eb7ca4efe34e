#include "decode/profile/heapshots.h"

#include "decode/profile/allocs.h"
#include "decode/profile/texts.h"

static void drop_oldest(struct heapshots *heapshots)
{
    uint64_t id = ARRAY_AT(&heapshots->shots, struct heapshot_row, 0)->id;
    size_t count = 0;
    while (count < heapshots->groups.count &&
           ARRAY_AT(&heapshots->groups, struct heapshot_group, count)->heapshot == id)
        count++;
    array_remove(&heapshots->groups, sizeof(struct heapshot_group), 0, count);
    array_remove(&heapshots->shots, sizeof(struct heapshot_row), 0, 1);
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct heapshots *heapshots = state;
    const struct heapshot_row *last =
        TABLE_ROW(&heapshots->shots, struct heapshot_row, heapshots->shots.count - 1);
    uint64_t id = last ? last->id + 1 : 1;
    if (heapshots->shots.count == HEAPSHOTS_KEPT)
        drop_oldest(heapshots);
    struct heapshot_row *shot = PROFILE_ADD(profile, &heapshots->shots, struct heapshot_row);
    if (!shot)
        return;
    *shot = (struct heapshot_row){id, texts_add_event(profile, event), event->time};

    const struct allocs *allocs = profile->allocs;
    for (size_t site_id = 0; site_id < allocs->sites.count; site_id++) {
        const struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, site_id);
        if (!site->live_count || ARRAY_AT(&allocs->site_keys, struct site_key, site_id)->heap)
            continue;
        struct heapshot_group *group =
            PROFILE_ADD(profile, &heapshots->groups, struct heapshot_group);
        if (group)
            *group = (struct heapshot_group){id, site_id, site->live_count, site->live_bytes};
    }
}

static const struct table_info tables[] = {
    TABLE("heapshots", struct heapshots, shots, struct heapshot_row, 0),
    TABLE("heapshots.groups", struct heapshots, groups, struct heapshot_group, 0),
    {0},
};

const struct part heapshots_part = {sizeof(struct heapshots), tables, EVENT_HEAPSHOT,
                                    EVENT_HEAPSHOT, .apply = apply};
REGISTER(profile_parts, heapshots_part);
