/* Adds up the heapshots that were taken of the whole run, and the scans at exit. Graphs stay out.
 */
#include "decode/profile/memory/heapshots.h"

#include "common/hash.h"
#include "decode/profile/texts.h"
#include "decode/run/state.h"

#include <inttypes.h>
#include <stdio.h>

#define AT_EXIT UINT64_MAX

/* Until a view is finished, `id` is the key of the shot and `time_ns` counts from 1970. */
struct shot {
    struct heapshot_row row;
    struct keyed groups;       /* by site */
    struct keyed suppressions; /* their `group` is a site */
};

enum { FIRST_FIGURE = offsetof(struct heapshot_group, count) / sizeof(uint64_t) };
enum { GROUP_COLUMNS = sizeof(struct heapshot_group) / sizeof(uint64_t) };

static uint64_t *columns_of(struct heapshot_group *group)
{
    return (uint64_t *)group;
}

/* Returns false when out of memory. */
static bool add_groups(const struct addend *addend, const struct heapshot_row *own,
                       struct shot *shot)
{
    size_t count;
    const struct heapshot_group *groups = heapshots_groups(addend->profile, own, &count);
    for (size_t i = 0; i < count; i++) {
        struct heapshot_group group = groups[i];
        group.site = addend_id(&addend->sites, group.site);
        group.count = addend_blocks(addend, group.count);
        struct heapshot_group *sum = keyed_reach(&shot->groups, sizeof *sum, group.site);
        if (!sum)
            return false;
        sum->site = group.site;
        bool is_inherited = heapshots_site(addend->merge->sum, sum)->inherited;
        for (size_t column = FIRST_FIGURE; column < GROUP_COLUMNS; column++)
            merge_figure(&columns_of(sum)[column], columns_of(&group)[column], is_inherited);
    }
    return true;
}

static bool add_suppressions(const struct addend *addend, const struct heapshot_row *own,
                             struct shot *shot)
{
    size_t count;
    const struct heapshot_group *groups = heapshots_groups(addend->profile, own, &count);
    const struct heapshots *from = profile_part(addend->profile, &heapshots_part);
    ARRAY_EACH (&from->suppressions, const struct suppression_row, row) {
        if (row->heapshot != own->id || row->group >= count)
            continue;
        uint64_t key[] = {addend_id(&addend->sites, groups[row->group].site),
                          addend_text(addend, row->name), addend_text(addend, row->source)};
        struct suppression_row *sum =
            keyed_reach(&shot->suppressions, sizeof *sum, hash_bytes(key, sizeof key, 0));
        if (!sum)
            return false;
        *sum = (struct suppression_row){.group = key[0],
                                        row->flags,
                                        key[1],
                                        key[2],
                                        sum->count + row->count,
                                        sum->bytes + row->bytes,
                                        sum->matched_count + row->matched_count,
                                        sum->matched_bytes + row->matched_bytes};
    }
    return true;
}

static void add_row(const struct addend *addend, const struct heapshot_row *own, uint64_t key,
                    struct heapshot_row *sum)
{
    bool is_total = profile_is_run(addend->profile);
    bool has_verdicts = own->state == HEAPSHOT_ANALYSED && !(own->flags & HEAPSHOT_MANAGED);
    sum->id = sum->id_in_run = key;
    sum->name = key == AT_EXIT ? texts_add(addend->merge->sum, "exit", sizeof "exit")
                               : addend_text(addend, own->name);
    sum->time_ns =
        MAX(sum->time_ns, own->time_ns + (is_total ? 0 : addend_start_unix_ns(addend->profile)));
    sum->state = has_verdicts ? HEAPSHOT_ANALYSED : sum->state;
    sum->flags |= own->flags & (HEAPSHOT_AT_EXIT | HEAPSHOT_PARTIAL | HEAPSHOT_UNCLEARED);
    sum->flags |= has_verdicts ? 0 : HEAPSHOT_PARTIAL;
    sum->pause_ns = MAX(sum->pause_ns, own->pause_ns);
    sum->warning = sum->warning ? sum->warning : addend_text(addend, own->warning);
    sum->objects += own->objects;
    sum->references += own->references;
    sum->scanned_processes += is_total ? own->scanned_processes : has_verdicts;
}

void merge_heapshots(const struct addend *addend)
{
    struct merge *merge = addend->merge;
    const struct heapshots *from = profile_part(addend->profile, &heapshots_part);
    ARRAY_EACH (&from->shots, const struct heapshot_row, own) {
        uint64_t key = own->flags & HEAPSHOT_AT_EXIT ? AT_EXIT : own->id_in_run;
        struct shot *shot = key ? keyed_reach(&merge->shots, sizeof *shot, key) : NULL;
        if (shot)
            add_row(addend, own, key, &shot->row);
        merge->sum->process->row.out_of_memory |=
            key && !(shot && add_groups(addend, own, shot) && add_suppressions(addend, own, shot));
    }
}

void merge_heapshots_add_fractions(struct merge *merge)
{
    ARRAY_EACH (&merge->shots.rows, struct shot, shot) {
        ARRAY_EACH (&shot->groups.rows, struct heapshot_group, group)
            group->count <<= ALLOCS_FRACTION_BITS;
    }
}

void merge_drop_heapshots(struct merge *merge)
{
    ARRAY_EACH (&merge->shots.rows, struct shot, shot) {
        keyed_deinit(&shot->groups);
        keyed_deinit(&shot->suppressions);
    }
    keyed_deinit(&merge->shots);
}

static void copy_shot(const struct shot *shot, uint64_t id, struct profile *copy)
{
    struct heapshots *to = profile_part(copy, &heapshots_part);
    struct heapshot_row *row = PROFILE_ADD(copy, &to->shots, struct heapshot_row);
    if (!row)
        return;
    *row = shot->row;
    row->id = id;
    row->first_group = to->groups.count;
    ARRAY_EACH (&shot->groups.rows, struct heapshot_group, group) {
        group->heapshot = id;
        heapshots_add_group(copy, row, *group);
    }
    ARRAY_EACH (&shot->suppressions.rows, const struct suppression_row, own) {
        struct suppression_row *added =
            PROFILE_ADD(copy, &to->suppressions, struct suppression_row);
        if (!added)
            return;
        *added = *own;
        added->heapshot = id;
        added->group = map_get(&shot->groups.numbers, own->group) - 1;
    }
}

/* The latest, in order. The scans at exit are the last. */
void merge_copy_heapshots(struct merge *merge, struct profile *copy)
{
    uint64_t last = 0;
    ARRAY_EACH (&merge->shots.rows, const struct shot, shot)
        last = shot->row.id == AT_EXIT ? last : MAX(last, shot->row.id);
    for (uint64_t age = MIN(last, HEAPSHOTS_KEPT); age-- > 0;) {
        const struct shot *shot = keyed_find(&merge->shots, sizeof *shot, last - age);
        if (shot)
            copy_shot(shot, last - age, copy);
    }
    const struct shot *at_exit = keyed_find(&merge->shots, sizeof *at_exit, AT_EXIT);
    if (at_exit)
        copy_shot(at_exit, last + 1, copy);
}

static void count_inherited_once(struct profile *view, const struct heapshot_row *shot)
{
    size_t count;
    struct heapshot_group *groups = heapshots_groups(view, shot, &count);
    struct map inherited = {0};
    for (size_t i = 0; i < count; i++) {
        const struct site_key *key = heapshots_site(view, &groups[i]);
        if (key->inherited)
            profile_map_put(view, &inherited, merge_sharing_key(key), i + 1);
    }
    for (size_t i = 0; i < count; i++) {
        const struct site_key *key = heapshots_site(view, &groups[i]);
        uint64_t twin = key->inherited ? 0 : map_get(&inherited, merge_sharing_key(key));
        for (size_t column = FIRST_FIGURE; twin && column < GROUP_COLUMNS; column++)
            merge_count_once(&columns_of(&groups[twin - 1])[column],
                             columns_of(&groups[i])[column]);
    }
    map_deinit(&inherited);
}

static void note_unscanned(struct profile *view, struct heapshot_row *shot)
{
    const struct run_row *run = &members_of(view)->run;
    if (!(shot->flags & HEAPSHOT_AT_EXIT) || shot->scanned_processes >= run->process_count)
        return;
    char text[200];
    int size = snprintf(text, sizeof text,
                        "%" PRIu64 " of the %" PRIu64 " processes had a scan; with 'run --leaks', "
                        "each one has a scan when it exits",
                        shot->scanned_processes, run->process_count);
    shot->flags |= HEAPSHOT_PARTIAL;
    shot->warning = texts_add(view, text, (size_t)size);
}

void merge_finish_heapshots(struct profile *view)
{
    uint64_t start_ns = members_of(view)->run.start_unix_ns;
    struct heapshots *heapshots = profile_part(view, &heapshots_part);
    ARRAY_EACH (&heapshots->shots, struct heapshot_row, shot) {
        shot->time_ns -= MIN(shot->time_ns, start_ns);
        count_inherited_once(view, shot);
        note_unscanned(view, shot);
    }
}
