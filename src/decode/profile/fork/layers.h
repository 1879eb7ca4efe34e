/*
 * Rows and maps that grow, while each earlier state of them stays valid for whoever holds it. They
 * are stacks of immutable layers. A new layer absorbs those below it that are not much larger, so
 * there are only logarithmically many. Layers may be shared between threads. NULL is an empty one.
 */
#ifndef DECODE_PROFILE_FORK_LAYERS_H
#define DECODE_PROFILE_FORK_LAYERS_H

#include "common/array.h"
#include "common/map.h"

#include <stdatomic.h>

struct layer {
    _Atomic size_t references;
    struct layer *below;
    size_t first; /* how many rows lie below */
    struct array rows;
    struct map map;
};

struct layer *layer_retain(struct layer *top);
void layer_release(struct layer *top);

static inline size_t layer_row_count(const struct layer *top)
{
    return top ? top->first + top->rows.count : 0;
}

/* Replaces `*top` by a layer with these rows after its own. They stay neighbours in memory. */
bool layer_add_rows(struct layer **top, size_t row_size, const void *rows, size_t count);
/* `index` must be below layer_row_count. */
const void *layer_row(const struct layer *top, size_t row_size, size_t index);
void layer_copy_rows(const struct layer *top, size_t row_size, void *to);

/* A map whose keys are put once, in `own`, and never removed. All zeros is an empty one. */
struct layered_map {
    struct map own;
    struct layer *shared;
};

uint64_t layered_map_get(const struct layered_map *map, uint64_t key);
/* Gives the empty `copy` the same entries, which the two then share. */
bool layered_map_share(struct layered_map *map, struct layered_map *copy);
void layered_map_deinit(struct layered_map *map);

#endif
