/*
 * Adds up the profiles of a run's sessions. The sum is a profile again, so every query and export
 * works on it. tapline-runs(7) defines its figures. Not thread-safe.
 */
#ifndef DECODE_RUN_MERGE_H
#define DECODE_RUN_MERGE_H

#include "decode/profile/profile.h"

struct merge;

/* NULL when out of memory. Later shortages only mark the sum as incomplete. */
struct merge *merge_create(void);
void merge_destroy(struct merge *merge);

/*
 * Takes a settled profile: a session's, or one from merge_total. Sessions that are running come
 * first, since the blocks of those that have ended count as live only if there are none.
 */
void merge_add(struct merge *merge, const struct profile *profile);
/* As merge_add, and merge_view then needs no second look at this session. */
void merge_add_and_keep(struct merge *merge, const struct profile *profile);
/* Starts again from nothing, but stacks and sites keep their ids. */
void merge_clear(struct merge *merge);

/*
 * Bounds the list of members, by dropping the rows that matter least. Their figures stay in all
 * sums. Appends the uint64_t id of each session that it drops, unless `dropped` is NULL.
 */
void merge_trim(struct merge *merge, struct array *dropped);

/* Gives a session's profile once more, for the caller to destroy, or NULL. */
struct merge_reloader {
    struct profile *(*load)(void *context, uint64_t session);
    void *context;
};

/* Both return a new profile, or NULL. The first is only for storing, and for merge_add. */
struct profile *merge_total(struct merge *merge);
/* For queries. It reloads the sessions that were alive at the run's peak. */
struct profile *merge_view(struct merge *merge, struct merge_reloader reloader);
/* For a run of one session, which loses nothing this way. Takes the profile, and may return it. */
struct profile *merge_view_of_one(struct profile *only);

#endif
