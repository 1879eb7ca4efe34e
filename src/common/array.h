/* A growable array of plain values. All zeros is an empty one. Growth moves the items. */
#ifndef COMMON_ARRAY_H
#define COMMON_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

struct array {
    void *items;
    size_t count;
    size_t capacity_bytes;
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

#endif
