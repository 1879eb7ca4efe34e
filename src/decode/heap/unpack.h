/* Reads a graph in the form of packed.h. */
#ifndef DECODE_HEAP_UNPACK_H
#define DECODE_HEAP_UNPACK_H

#include "decode/heap/graph.h"

struct packed_graph {
    const void *bytes; /* untrusted */
    size_t size;
    uint64_t objects, references, groups; /* how many there are */
    bool by_address;
    bool skips_addresses; /* the caller has no use for them */
};

/* Returns 0, -ENOMEM, or -EIO if it is damaged. graph_deinit is due either way. */
int graph_unpack(const struct packed_graph *packed, struct graph *out);

#endif
