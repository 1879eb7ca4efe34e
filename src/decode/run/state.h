/* What the files of this folder share. */
#ifndef DECODE_RUN_STATE_H
#define DECODE_RUN_STATE_H

#include "common/keyed.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/run/members.h"
#include "decode/run/merge.h"

struct merge {
    struct profile *sum;

    /* Ids in `sum`, by what their rows say. */
    struct map modules, locations, stacks, named_places, threads;
    struct map mappings, cpu_rows, locks, waiters, holders, buckets, programs;

    struct keyed shots;           /* see heapshots.c */
    struct array holders_at_peak; /* see peak.c */
};

/* One profile while it is being added. */
struct addend {
    struct merge *merge;
    const struct profile *profile;
    bool counts_live;
    /* Of uint32_t: the ids in the sum, by the profile's own. */
    struct array locations, stacks, threads, sites;
};

/* ids.c */

struct addend addend_open(struct merge *merge, const struct profile *profile);
void addend_close(struct addend *addend);
uint64_t addend_text(const struct addend *addend, uint64_t text);
/* A row that stands for this thread alone, where the others stand for all of one name. */
uint64_t addend_single_thread(const struct addend *addend, uint64_t thread);

/* 0 for an id that is not valid. */
static inline uint64_t addend_id(const struct array *ids, uint64_t id)
{
    return id < ids->count ? *ARRAY_AT(ids, uint32_t, id) : 0;
}

/* Turns one of the profile's counts of blocks into the units of the sum. */
static inline uint64_t addend_blocks(const struct addend *addend, uint64_t count)
{
    bool lacks_fraction =
        allocs_are_exact(addend->profile) && !allocs_are_exact(addend->merge->sum);
    return lacks_fraction ? count << ALLOCS_FRACTION_BITS : count;
}

/* When the profile's time 0 was. */
uint64_t addend_start_unix_ns(const struct profile *profile);

/* Children of one parent have the same blocks, so those of an inherited site are not summed. */
static inline void merge_figure(uint64_t *sum, uint64_t figure, bool is_inherited)
{
    *sum = is_inherited ? MAX(*sum, figure) : *sum + figure;
}

/* Each pair adds to the sum, and then finishes a copy of the sum for queries. */

void merge_heap(const struct addend *addend);
void merge_finish_heap(struct profile *view);
/* Before the first sampled session is added. */
void merge_add_fractions(struct merge *merge);

void merge_heapshots(const struct addend *addend);
void merge_heapshots_add_fractions(struct merge *merge);
void merge_copy_heapshots(struct merge *merge, struct profile *copy);
void merge_finish_heapshots(struct profile *view);
void merge_drop_heapshots(struct merge *merge);

void merge_cpu(const struct addend *addend);
void merge_locks(const struct addend *addend);
void merge_finish_locks(struct profile *view);

void merge_members(const struct addend *addend);
/* False when out of memory. */
bool merge_make_run_of_one(struct profile *only);

void merge_steps(const struct addend *addend);
/* Notes what the session's sites held at its own peak. */
void merge_keep_peak(const struct addend *addend);
/* Calls merge_keep_peak for the other sessions that were alive at the run's peak. */
void merge_reload_peak(struct merge *merge, struct merge_reloader reloader);
void merge_finish_peak(struct merge *merge, struct profile *view);
void merge_drop_peaks(struct merge *merge);

/* The sum of what each stack's own sites hold, from which inherited sites take their share. */
static inline uint64_t merge_sharing_key(const struct site_key *key)
{
    return hash_u64(key->stack << 16 ^ key->heap) ^ key->type;
}

/* Takes from `*inherited` what `*own` has counted already. */
static inline void merge_count_once(uint64_t *inherited, uint64_t own)
{
    *inherited -= MIN(*inherited, own);
}

#endif
