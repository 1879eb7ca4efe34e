#include "common/array.h"

#include "common/macros.h"
#include "common/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool array_reserve(struct array *array, size_t item_size, size_t extra)
{
    size_t bytes;
    if (__builtin_add_overflow(array->count, extra, &bytes) ||
        __builtin_mul_overflow(bytes, item_size, &bytes) || bytes > SIZE_MAX / 2)
        return false;
    if (array->items && bytes <= array->capacity_bytes)
        return true;

    size_t doubled = array->items ? array->capacity_bytes * 2 : 64;
    size_t capacity = MAX(bytes, doubled);
    void *items = array->is_borrowed ? memory_grow(NULL, 0, capacity)
                                     : memory_grow(array->items, array->capacity_bytes, capacity);
    if (!items)
        return false;
    if (array->is_borrowed && array->items)
        memcpy(items, array->items, array->count * item_size);
    array->is_borrowed = false;
    array->items = items;
    array->capacity_bytes = capacity;
    return true;
}

static void *add_undefined(struct array *array, size_t item_size, size_t extra)
{
    if (!array_reserve(array, item_size, extra))
        return NULL;
    array->count += extra;
    return (char *)array->items + (array->count - extra) * item_size;
}

void *array_extend(struct array *array, size_t item_size, size_t extra)
{
    void *first = add_undefined(array, item_size, extra);
    return first ? memset(first, 0, extra * item_size) : NULL;
}

bool array_append(struct array *array, size_t item_size, const void *items, size_t count)
{
    if (!count)
        return true;
    void *first = add_undefined(array, item_size, count);
    return first && memcpy(first, items, count * item_size);
}

void *array_reach(struct array *array, size_t item_size, size_t index)
{
    if (index >= array->count && !array_extend(array, item_size, index + 1 - array->count))
        return NULL;
    return (char *)array->items + index * item_size;
}

void array_remove(struct array *array, size_t item_size, size_t first, size_t count)
{
    if (!count || first > array->count || count > array->count - first)
        return;
    char *hole = (char *)array->items + first * item_size;
    array->count -= count;
    memmove(hole, hole + count * item_size, (array->count - first) * item_size);
}

void array_sort(struct array *array, size_t item_size, int (*compare)(const void *, const void *))
{
    if (array->count)
        qsort(array->items, array->count, item_size, compare);
}

void array_deinit(struct array *array)
{
    if (!array->is_borrowed)
        memory_put(array->items, array->capacity_bytes);
    *array = (struct array){0};
}
