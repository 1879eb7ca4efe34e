/* The objects of a native or managed heap, their references and their roots, as flat arrays. */
#ifndef DECODE_HEAP_GRAPH_H
#define DECODE_HEAP_GRAPH_H

#include "common/array.h"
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

/* All zeros is an empty one. */
struct graph {
    uint32_t count;
    uint64_t *addresses, *sizes;
    uint32_t *groups;     /* which of its heapshot's groups each object is in */
    uint32_t *first_edge; /* by object, and one more */
    uint32_t *edges;      /* one more may be read, as a hint */
    struct array roots, holders, names;
};

#define GRAPH_EACH_EDGE(graph, object, edge)                                                       \
    for (const uint32_t *edge = (graph)->edges + (graph)->first_edge[object],                      \
                        *edge##_end = (graph)->edges + (graph)->first_edge[(object) + 1];          \
         edge < edge##_end; edge++)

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
void column_destroy(void *column);
#define COLUMN(type, count) ((type *)column_create(count, sizeof(type)))

#endif
