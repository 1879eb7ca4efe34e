#include "decode/query/shot.h"

#include "decode/profile/allocs.h"
#include "decode/profile/heapshots.h"
#include "decode/profile/process.h"
#include "decode/profile/texts.h"
#include "decode/query/alloc.h"
#include "decode/query/groups.h"
#include "decode/query/timeline.h"

#include <inttypes.h>
#include <stdlib.h>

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

static const struct metric_source heapshot_source = {
    "heapshot",
    CLASS_ALLOC,
    {{"count", UNIT_BLOCKS, "blocks"}, {"bytes", UNIT_BYTES, "bytes"}},
    collect};

/* An id counts before a name, and of those with one name the newest. */
static const struct heapshot_row *find_heapshot(const struct profile *profile, const char *text)
{
    const struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    char *end;
    uint64_t id = strtoull(text, &end, 10);
    const struct heapshot_row *found = NULL;
    ARRAY_EACH (&heapshots->shots, const struct heapshot_row, shot) {
        if (!*end && shot->id == id)
            return shot;
        if (strcmp(text, "last") == 0 || strcmp(texts_get(profile, shot->name), text) == 0)
            found = shot;
    }
    return found;
}

int shot_find(const struct profile *profile, const char *text, struct error *error,
              struct shot *out)
{
    const struct process_row *row = &profile->process->row;
    bool is_peak = text && strcmp(text, "peak") == 0;
    const struct heapshot_row *shot =
        text && *text && !is_peak ? find_heapshot(profile, text) : NULL;
    if (!alloc_is_measured(profile) && !(shot && process_runtime(row) == RUNTIME_MONO))
        return error_set(error, -ENODATA,
                         "the heap of s%" PRIu64 " was not measured; its report says why", row->id);
    if (!shot && timeline_now(profile).heap_is_unknown)
        return error_set(error, -ENODATA, "the heap of s%" PRIu64 " has not been walked; take a heapshot first", row->id);
    if (shot)
        *out = (struct shot){&heapshot_source, shot->id, "heapshot", shot->id, shot->time_ns};
    else if (is_peak)
        *out = (struct shot){&timeline_source, TIMELINE_PEAK, "peak",
                             .time_ns = profile->allocs->totals.peak_time_ns};
    else if (!text || !*text || strcmp(text, "last") == 0)
        *out = (struct shot){&timeline_source, TIMELINE_NOW, "latest", .time_ns = row->time_ns};
    else
        return error_set(error, -ENOENT,
                         "s%" PRIu64 " has no heapshot '%.200s'; '--reports heapshots' lists them",
                         row->id, text);
    return 0;
}
