/*
 * A graph as it is kept and sent: zstd frames of records, each a tag and varints. It is written
 * as a stream, so that a walk costs its session little more than the reading of its events.
 */
#ifndef DECODE_HEAP_PACKED_H
#define DECODE_HEAP_PACKED_H

#include "decode/heap/graph.h"

#include <zstd.h>

/* All zeros is a new one. */
struct graph_writer {
    struct array packed; /* bytes; complete after graph_writer_finish */
    uint64_t objects, references;
    bool failed; /* memory ran out, or the graph is past the limits */

    struct array raw;
    uint64_t address;
    ZSTD_CCtx *compressor;
};

/*
 * A reference belongs to the latest object, and a root to the latest holder. In a graph, either
 * all targets are addresses, of which those that name no object are dropped, or all are indexes.
 */
void graph_put_object(struct graph_writer *writer, uint64_t address, uint64_t size, uint32_t group);
void graph_put_reference_to_address(struct graph_writer *writer, uint64_t address);
void graph_put_reference_to_index(struct graph_writer *writer, uint32_t index);
void graph_put_holder(struct graph_writer *writer, enum root_kind kind, const char *name,
                      size_t name_size);
void graph_put_root(struct graph_writer *writer, uint64_t target, uint64_t offset);
/* False if it has failed. */
bool graph_writer_finish(struct graph_writer *writer);
void graph_writer_deinit(struct graph_writer *writer);

struct packed_graph {
    const void *bytes; /* untrusted */
    size_t size;
    uint64_t objects, references, groups; /* how many there are */
    bool by_address;
};

/* Returns 0, -ENOMEM, or -EIO if it is damaged. graph_deinit is due either way. */
int graph_unpack(const struct packed_graph *packed, struct graph *out);

#endif
