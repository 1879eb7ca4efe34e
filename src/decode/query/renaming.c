#include "decode/query/renaming.h"

#include "common/hash.h"
#include "decode/heap/analysis.h"
#include "decode/names/merging.h"
#include "decode/profile/locks/locks.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/process.h"

#include <stdlib.h>

/* A hash of which groups are merged with which, whatever their names are. */
static uint64_t hash_merging(struct profile *profile, const struct names *names,
                             const struct heapshot_row *shot, enum merging merging)
{
    size_t count;
    const struct heapshot_group *groups = heapshots_groups(profile, shot, &count);
    struct map firsts = {0};
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        const struct site_key *site = heapshots_site(profile, &groups[i]);
        uint64_t key = merging_key(profile, names, merging, site->stack, site->type);
        uint64_t first = map_get(&firsts, key);
        if (!first)
            profile_map_put(profile, &firsts, key, i + 1);
        hash = hash_bytes(&first, sizeof first, hash);
    }
    map_deinit(&firsts);
    return hash;
}

/* By the index of the heapshot, and to free. NULL if none is analysed, or when out of memory. */
static uint64_t *hash_shots(struct profile *profile, const struct array *shots)
{
    if (!heapshots_latest(profile, HEAPSHOT_ANALYSED))
        return NULL;
    struct names *names = names_create(profile);
    uint64_t *hashes = names ? calloc(shots->count, sizeof *hashes) : NULL;
    profile->process->row.out_of_memory |= !hashes;
    for (size_t i = 0; hashes && i < shots->count; i++) {
        const struct heapshot_row *shot = ARRAY_AT(shots, struct heapshot_row, i);
        if (shot->state == HEAPSHOT_ANALYSED)
            hashes[i] = 3 * hash_merging(profile, names, shot, MERGE_BY_STACK) +
                        hash_merging(profile, names, shot, MERGE_BY_CALLER);
    }
    names_destroy(names);
    return hashes;
}

static void drop_links(struct heapshots *heapshots, uint64_t id)
{
    size_t kept = 0;
    ARRAY_EACH (&heapshots->links, const struct heapshot_link, link) {
        if (link->heapshot != id)
            *ARRAY_AT(&heapshots->links, struct heapshot_link, kept++) = *link;
    }
    heapshots->links.count = kept;
}

void renaming_apply(const struct added_symbols *added, uint64_t max_objects,
                    struct profile *profile)
{
    if (!added->frames.count)
        return;
    struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    uint64_t *before = hash_shots(profile, &heapshots->shots);
    bool has_changed = added_symbols_apply(added, profile);
    if (has_changed)
        wait_verdicts_revise(profile);
    uint64_t *after = has_changed && before ? hash_shots(profile, &heapshots->shots) : NULL;
    bool has_pending = false;
    for (size_t i = 0; after && i < heapshots->shots.count; i++) {
        struct heapshot_row *shot = ARRAY_AT(&heapshots->shots, struct heapshot_row, i);
        if (before[i] == after[i])
            continue;
        if (!shot->graph_size || shot->objects > max_objects) {
            shot->flags |= HEAPSHOT_RENAMED;
            continue;
        }
        drop_links(heapshots, shot->id);
        shot->state = HEAPSHOT_PENDING;
        has_pending = true;
    }
    if (has_pending)
        analysis_run_pending(profile, NULL);
    free(before);
    free(after);
}
