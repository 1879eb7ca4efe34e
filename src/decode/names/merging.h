/* The ways in which sites are merged into the rows of a report. */
#ifndef DECODE_NAMES_MERGING_H
#define DECODE_NAMES_MERGING_H

#include "decode/names/names.h"
#include "decode/profile/memory/heapshots.h"

/* Sites with the same key make one row. The key is the same in every profile. `type` is a text. */
uint64_t merging_key(const struct profile *profile, const struct names *names, enum merging merging,
                     uint64_t stack, uint64_t type);

#endif
