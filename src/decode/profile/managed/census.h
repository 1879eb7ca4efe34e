/* A heap walk: sweeps the table of objects, and sums up by type what survived and what died. */
#ifndef DECODE_PROFILE_MANAGED_CENSUS_H
#define DECODE_PROFILE_MANAGED_CENSUS_H

#include "decode/profile/managed/objects.h"
#include "decode/profile/process.h"

void census_begin(struct objects *objects);
void census_end(struct profile *profile, uint64_t time_ns);
/* When an exact session goes on sampled. */
void census_give_counts_fractions(struct objects *objects);

/* Row `index` of a table that grows as needed. NULL when out of memory, which it notes. */
ALWAYS_INLINE void *census_sum(struct profile *profile, struct array *table, size_t row_size,
                               uint64_t index)
{
    void *row = table_row(table, row_size, index);
    if (UNLIKELY(!row) && !(row = array_reach(table, row_size, index)))
        profile->process->row.out_of_memory = true;
    return row;
}

/* For census_visit: an object whose allocation was seen. */
void census_keep(struct profile *profile, uint64_t address, struct live_block block);

/* Takes a SURVIVOR or a WALK_OBJECT. Returns its size, and its site if its allocation was seen. */
ALWAYS_INLINE struct live_block census_visit(struct profile *profile, const struct event *survivor)
{
    const uint64_t *field = survivor->field;
    struct live_block block = objects_find(profile, field[SURVIVOR_ADDRESS]);
    /* A walk may give the size of the allocator's slot, which is more than was asked for. */
    if (block.site)
        census_keep(profile, field[SURVIVOR_ADDRESS], block);
    else
        block.size = field[SURVIVOR_SIZE];
    uint64_t type = field[SURVIVOR_TYPE] < MAX_TYPES ? field[SURVIVOR_TYPE] : 0;
    struct weight *sum = census_sum(profile, &profile->objects->type_sums, sizeof *sum, type);
    if (sum) {
        sum->count++;
        sum->bytes += block.size;
    }
    return block;
}

#endif
