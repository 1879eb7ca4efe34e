/* Rows that are found by a key, in the order of their first use. All zeros is an empty set. */
#ifndef COMMON_KEYED_H
#define COMMON_KEYED_H

#include "common/array.h"
#include "common/map.h"

struct keyed {
    struct array rows;
    struct map numbers; /* from 1 */
};

/* NULL if there is none. */
static inline void *keyed_find(const struct keyed *keyed, size_t row_size, uint64_t key)
{
    uint64_t number = map_get(&keyed->numbers, key);
    return number ? (char *)keyed->rows.items + (number - 1) * row_size : NULL;
}

/* Adds a zeroed row if there is none. NULL when out of memory. */
static inline void *keyed_reach(struct keyed *keyed, size_t row_size, uint64_t key)
{
    void *row = keyed_find(keyed, row_size, key);
    if (!row && array_reserve(&keyed->rows, row_size, 1) &&
        map_put(&keyed->numbers, key, keyed->rows.count + 1))
        row = array_extend(&keyed->rows, row_size, 1);
    return row;
}

static inline void keyed_deinit(struct keyed *keyed)
{
    array_deinit(&keyed->rows);
    map_deinit(&keyed->numbers);
}

#endif
