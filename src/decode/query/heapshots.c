/* The section `heapshots`. */
#include "decode/profile/heapshots.h"

#include "decode/profile/allocs.h"
#include "decode/profile/texts.h"
#include "decode/query/groups.h"
#include "decode/query/report.h"

enum { SHOT_COUNT, SHOT_BYTES };

static void collect(const struct profile *profile, uint64_t heapshot, struct groups *groups)
{
    const struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    ARRAY_EACH (&heapshots->groups, const struct heapshot_group, group) {
        const struct site_key *key =
            TABLE_ROW(&profile->allocs->site_keys, struct site_key, group->site);
        if (key && group->heapshot == heapshot)
            groups_add(
                groups,
                &(struct sample){key->stack, key->thread, key->type, {group->count, group->bytes}});
    }
}

static const struct metric_source shot_source = {
    "heapshot",
    CLASS_ALLOC,
    {{"count", UNIT_BLOCKS, "blocks"}, {"bytes", UNIT_BYTES, "bytes"}},
    collect};

static void add_shot(struct query *query, const struct heapshot_row *shot, cJSON *item)
{
    json_add_u64(item, "id", shot->id);
    json_add_text(item, "name", shot->name ? texts_get(query->profile, shot->name) : NULL);
    json_add_u64(item, "time_ns", shot->time_ns);
    json_add_u64(item, "unreachable_bytes", JSON_UNKNOWN);
    json_add_u64(item, "pause_ns", 0);
    size_t order = metrics_index(&shot_source, query->sort, SHOT_BYTES);
    struct sample total = groups_answer(
        (struct groups){query, &shot_source, BY_STACK, order, .subject = shot->id}, item, "groups");
    groups_add_values(item, &shot_source, &total);
    cJSON *group;
    cJSON_ArrayForEach (group, json_get(item, "groups")) {
        json_add_u64(group, "retained_bytes", JSON_UNKNOWN);
        json_add_u64(group, "unreachable_bytes", JSON_UNKNOWN);
    }
    groups_answer((struct groups){query, &shot_source, BY_CALLER, order, .subject = shot->id}, item,
                  "top");
}

static void add(struct query *query, cJSON *report)
{
    const struct heapshots *heapshots = profile_part(query->profile, &heapshots_part);
    cJSON *list = json_add_array(report, "heapshots");
    ARRAY_EACH (&heapshots->shots, const struct heapshot_row, shot)
        add_shot(query, shot, json_add_object(list, NULL));
}

static const struct report_section heapshots_section = {"heapshots", 90, false, add};
REGISTER(report_sections, heapshots_section);

static int answer_latest(struct query *query, struct error *error, cJSON *out)
{
    const struct heapshots *heapshots = profile_part(query->profile, &heapshots_part);
    const struct heapshot_row *shot =
        TABLE_ROW(&heapshots->shots, struct heapshot_row, heapshots->shots.count - 1);
    if (!shot)
        return error_set(error, -ENOENT, "there is no heapshot; take one with 'tapline heapshot'");
    add_shot(query, shot, out);
    return 0;
}

static const struct query_method latest_method = {"heapshot.latest", answer_latest};
REGISTER(query_methods, latest_method);
