/*
 * How a forked child shares its parent's large tables, those with TABLE_SHARED.
 *
 * The child's tables are flat arrays with the parent's ids, but the inherited rows in them are
 * zero pages, which take no memory. The real rows are in layers that all children share. So while
 * a profile shares, the live and peak figures of an inherited site are changes since the fork.
 *
 * A copy of a profile is always whole, and so is a profile after profile_settle. Code that reads
 * inherited rows of any other must use SHARING_ROW, or call sharing_end first.
 */
#ifndef DECODE_PROFILE_FORK_SHARING_H
#define DECODE_PROFILE_FORK_SHARING_H

#include "decode/profile/fork/holdings.h"

bool sharing_is_on(const struct profile *profile);

/* As TABLE_ROW, for any table of the profile but `allocs->sites`. */
#define SHARING_ROW(profile, table, type, index)                                                   \
    ((const type *)sharing_row(profile, table, sizeof(type), index))
const void *sharing_row(const struct profile *profile, const struct array *table, size_t row_size,
                        uint64_t index);

/* The holdings that the figures in `allocs->sites` leave out. The profile must be sharing. */
const struct layer *sharing_holdings(const struct profile *profile);
/* Takes a SYMBOL event, unless the profile has to keep it itself. */
bool sharing_takes_symbol(struct profile *profile, const struct event *event);

/* Gives the profile its own copy of the inherited rows, if it has none yet. */
void sharing_end(struct profile *profile);
/* The same, before a row is changed that children may have been given: later ones get the new. */
void sharing_forget_rows(struct profile *profile);

/* For profile.c. These two return false when out of memory. */
bool sharing_begin(struct profile *parent, struct profile *child);
/* Gives `copy`, which has the other tables of the sharing `profile`, the shared ones in full. */
bool sharing_copy(struct profile *profile, struct profile *copy);
void sharing_destroy(struct sharing *sharing);

#endif
