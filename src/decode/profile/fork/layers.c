#include "decode/profile/fork/layers.h"

#include <stdlib.h>
#include <string.h>

enum { GROWTH = 2 };

struct layer *layer_retain(struct layer *top)
{
    if (top)
        atomic_fetch_add(&top->references, 1);
    return top;
}

void layer_release(struct layer *top)
{
    while (top && atomic_fetch_sub(&top->references, 1) == 1) {
        struct layer *below = top->below;
        array_deinit(&top->rows);
        map_deinit(&top->map);
        free(top);
        top = below;
    }
}

/* An empty layer for `count` new items, and for all that lies between its `below` and `top`. */
static struct layer *create_above(struct layer *top, size_t count)
{
    for (; top && top->rows.count + top->map.count <= GROWTH * count; top = top->below)
        count += top->rows.count + top->map.count;
    struct layer *layer = malloc(sizeof *layer);
    if (layer)
        *layer = (struct layer){1, layer_retain(top), .first = layer_row_count(top)};
    return layer;
}

static bool replace(struct layer **top, struct layer *layer, bool is_whole)
{
    layer_release(is_whole ? *top : layer);
    if (is_whole)
        *top = layer;
    return is_whole;
}

/* Those from row `first` on, where a layer must begin. */
static void copy_rows(const struct layer *top, size_t row_size, size_t first, char *to)
{
    for (; top && top->first >= first; top = top->below)
        memcpy(to + (top->first - first) * row_size, top->rows.items, top->rows.count * row_size);
}

bool layer_add_rows(struct layer **top, size_t row_size, const void *rows, size_t count)
{
    if (!count)
        return true;
    struct layer *layer = create_above(*top, count);
    size_t absorbed = layer ? layer_row_count(*top) - layer->first : 0;
    bool fits = layer && array_reserve(&layer->rows, row_size, absorbed + count);
    if (fits) {
        copy_rows(*top, row_size, layer->first, layer->rows.items);
        layer->rows.count = absorbed;
        array_append(&layer->rows, row_size, rows, count);
    }
    return replace(top, layer, fits);
}

const void *layer_row(const struct layer *top, size_t row_size, size_t index)
{
    while (index < top->first)
        top = top->below;
    return (const char *)top->rows.items + (index - top->first) * row_size;
}

void layer_copy_rows(const struct layer *top, size_t row_size, void *to)
{
    copy_rows(top, row_size, 0, to);
}

uint64_t layered_map_get(const struct layered_map *map, uint64_t key)
{
    uint64_t value = map_get(&map->own, key);
    for (const struct layer *layer = map->shared; layer && !value; layer = layer->below)
        value = map_get(&layer->map, key);
    return value;
}

static bool move_to_layer(struct layered_map *map)
{
    struct layer *layer = create_above(map->shared, map->own.count);
    bool fits = layer;
    for (const struct layer *old = map->shared; fits && old != layer->below; old = old->below) {
        MAP_EACH (&old->map, entry)
            fits &= !entry->value || map_put(&map->own, entry->key, entry->value);
    }
    if (fits) {
        layer->map = map->own;
        map->own = (struct map){0};
    }
    return replace(&map->shared, layer, fits);
}

bool layered_map_share(struct layered_map *map, struct layered_map *copy)
{
    bool fits = !map->own.count || move_to_layer(map);
    copy->shared = layer_retain(map->shared);
    return fits;
}

void layered_map_deinit(struct layered_map *map)
{
    map_deinit(&map->own);
    layer_release(map->shared);
    map->shared = NULL;
}
