/* A growable array of plain values. All zeros is an empty one. Growth moves the items. */
#ifndef COMMON_ARRAY_H
#define COMMON_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct array {
    void *items;
    size_t count;
    size_t capacity_bytes;
    bool is_borrowed; /* `items` is someone else's memory, which growth leaves and nothing frees */
};

#define ARRAY_AT(array, type, index) (&((type *)(array)->items)[index])
#define ARRAY_PUSH(array, type) ((type *)array_extend(array, sizeof(type), 1))
#define ARRAY_EACH(array, type, item)                                                              \
    for (__typeof__(type) *item = (array)->items;                                                  \
         item && item < (type *)(array)->items + (array)->count; item++)

/* Makes room for `extra` more items without counting them. */
bool array_reserve(struct array *array, size_t item_size, size_t extra);
/* Adds zeroed items and returns the first, or NULL when out of memory. */
void *array_extend(struct array *array, size_t item_size, size_t extra);
bool array_append(struct array *array, size_t item_size, const void *items, size_t count);
/* Returns item `index`, adding zeroed items up to it if need be. */
void *array_reach(struct array *array, size_t item_size, size_t index);
/* Keeps the order of the rest. A range that is not all inside, as a file may give, is ignored. */
void array_remove(struct array *array, size_t item_size, size_t first, size_t count);
void array_sort(struct array *array, size_t item_size, int (*compare)(const void *, const void *));
void array_deinit(struct array *array);

/* How many items have a uint64_t `member` of at most `key`. They must be sorted by it. */
#define ARRAY_COUNT_UP_TO(array, type, member, key)                                                \
    array_count_up_to(array, sizeof(type), offsetof(type, member), key)

static inline size_t array_count_up_to(const struct array *array, size_t item_size, size_t offset,
                                       uint64_t key)
{
    size_t low = 0;
    for (size_t high = array->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)array->items + middle * item_size + offset) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
