/*
 * Finds a managed object by its address. A walk visits neighbours in order, so a bit for each word
 * where one starts is enough: counting bits gives the object.
 */
#ifndef DECODE_HEAP_ADDRESS_INDEX_H
#define DECODE_HEAP_ADDRESS_INDEX_H

#include "common/map.h"
#include "decode/heap/graph.h"

struct address_index {
    struct map pages;       /* the index of a page's first stretch, plus one */
    struct array stretches; /* of 64 words each */
    struct map strays;      /* by word: an object that came out of order, plus one */
};

/* False when out of memory. address_index_deinit is due either way. */
bool address_index_init(struct address_index *index, const struct graph *graph);
void address_index_deinit(struct address_index *index);

/* Gives the object that starts in the word at each address, or GRAPH_NONE. */
void address_index_find(const struct address_index *index, const uint64_t *addresses, size_t count,
                        uint32_t *objects);

#endif
