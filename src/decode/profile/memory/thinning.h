/* A session that goes on sampled, or sampled more sparsely, because the daemon fell behind. */
#ifndef DECODE_PROFILE_MEMORY_THINNING_H
#define DECODE_PROFILE_MEMORY_THINNING_H

#include "decode/profile/profile.h"

/* Turns the whole counts of sites and sizes into the fixed-point counts of a sampled session. */
void thinning_give_allocs_fractions(struct allocs *allocs);

/* For a profile of the events up to `to_ns`, which may lack those that began the sampling. */
void thinning_fit_range(struct profile *profile, uint64_t to_ns);

#endif
