#ifndef DECODE_PROFILE_ROWS_H
#define DECODE_PROFILE_ROWS_H

#include "common/keyed.h"
#include "decode/profile/process.h"

/* A part's row for the key, added zeroed if need be. Notes the loss when memory has run out. */
static inline void *rows_reach(struct profile *profile, struct array *table, struct map *numbers,
                               size_t row_size, uint64_t key)
{
    void *row = keyed_reach_apart(table, numbers, row_size, key);
    profile->process->row.out_of_memory |= !row;
    return row;
}

#endif
