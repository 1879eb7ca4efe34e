/* The objects of a native or managed heap, their references and their roots, as flat arrays. */
#ifndef DECODE_HEAP_GRAPH_H
#define DECODE_HEAP_GRAPH_H

#include "common/array.h"
#include "common/macros.h"
#include "common/map.h"
#include "protocol/kinds/graph.h"

#include <stdint.h>

#define GRAPH_NONE UINT32_MAX
enum { GRAPH_MAX_OBJECTS = 1 << 30 };
#define GRAPH_MAX_REFERENCES (UINT32_MAX - 1)

/* What holds roots: a variable, a thread's stack, a mapping. */
struct graph_holder {
    enum root_kind kind;
    size_t name; /* an offset in `names` */
};

struct graph_root {
    uint32_t object, holder;
    uint64_t offset; /* of the pointer in its holder */
};

/*
 * What an object refers to. Up to two targets are held here, and GRAPH_NONE fills the rest. For
 * more, the first word is GRAPH_MAX_OBJECTS plus their number, and the second is where they start
 * in `edges`.
 */
struct graph_node {
    uint32_t words[2];
};

#define GRAPH_LARGE_SIZE UINT16_MAX

/* All zeros is an empty one. It is dense, since a heap may have hundreds of millions of objects. */
struct graph {
    uint32_t count;
    uint64_t *addresses;            /* NULL unless they were asked for */
    uint16_t *sizes;                /* use graph_size */
    struct map large_sizes;         /* by object: those of GRAPH_LARGE_SIZE or more */
    uint16_t *groups, *groups_high; /* use graph_group; few heapshots need the high halves */
    struct graph_node *nodes;
    uint32_t *edges;
    uint32_t edge_count; /* including those in the nodes */
    struct array roots, holders, names;
};

ALWAYS_INLINE uint64_t graph_size(const struct graph *graph, uint32_t object)
{
    uint16_t size = graph->sizes[object];
    return LIKELY(size < GRAPH_LARGE_SIZE) ? size : map_get(&graph->large_sizes, object);
}

/* Which of its heapshot's groups the object is in. */
ALWAYS_INLINE uint32_t graph_group(const struct graph *graph, uint32_t object)
{
    return graph->groups[object] |
           (UNLIKELY(graph->groups_high) ? (uint32_t)graph->groups_high[object] << 16 : 0);
}

struct graph_edges {
    const uint32_t *first, *end;
};

ALWAYS_INLINE struct graph_edges graph_edges(const struct graph *graph, uint32_t object)
{
    const uint32_t *words = graph->nodes[object].words;
    if (words[0] < GRAPH_MAX_OBJECTS || words[0] == GRAPH_NONE)
        return (struct graph_edges){words,
                                    words + (words[0] != GRAPH_NONE) + (words[1] != GRAPH_NONE)};
    const uint32_t *first = graph->edges + words[1];
    return (struct graph_edges){first, first + (words[0] - GRAPH_MAX_OBJECTS)};
}

#define GRAPH_EACH_EDGE(graph, object, edge)                                                       \
    for (const uint32_t *edge = graph_edges(graph, object).first,                                  \
                        *edge##_end = graph_edges(graph, object).end;                              \
         edge < edge##_end; edge++)

/* Frees the references, and leaves the objects and the roots. */
void graph_drop_edges(struct graph *graph);
void graph_deinit(struct graph *graph);

/* The object that contains the address, or GRAPH_NONE. Looks at every object. */
uint32_t graph_find(const struct graph *graph, uint64_t address);

const struct graph_holder *graph_holder_of(const struct graph *graph,
                                           const struct graph_root *root);
const char *graph_holder_name(const struct graph *graph, const struct graph_holder *holder);
const char *graph_root_kind_name(enum root_kind kind);

/*
 * Zeroed memory for an array with an item for each object, on huge pages since it is read at
 * random. Pages that are never touched cost nothing. NULL when out of memory.
 */
void *column_create(size_t count, size_t item_size);
/* Gives back the pages after its first `size` bytes. */
void column_trim(void *column, size_t size);
void column_destroy(void *column);
#define COLUMN(type, count) ((type *)column_create(count, sizeof(type)))

#endif
