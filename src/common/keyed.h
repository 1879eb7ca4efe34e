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

/* For rows and numbers that are kept apart. */
static inline void *keyed_reach_apart(struct array *rows, struct map *numbers, size_t row_size,
                                      uint64_t key)
{
    uint64_t number = map_get(numbers, key);
    if (number)
        return (char *)rows->items + (number - 1) * row_size;
    bool fits = array_reserve(rows, row_size, 1) && map_put(numbers, key, rows->count + 1);
    return fits ? array_extend(rows, row_size, 1) : NULL;
}

/* Adds a zeroed row if there is none. NULL when out of memory. */
static inline void *keyed_reach(struct keyed *keyed, size_t row_size, uint64_t key)
{
    return keyed_reach_apart(&keyed->rows, &keyed->numbers, row_size, key);
}

static inline void keyed_deinit(struct keyed *keyed)
{
    array_deinit(&keyed->rows);
    map_deinit(&keyed->numbers);
}

#endif
