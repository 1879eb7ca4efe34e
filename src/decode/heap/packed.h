/*
 * A graph as it is kept and sent: zstd frames of records, each a tag and varints. It is written
 * as a stream, so that a walk costs its session little more than the reading of its events.
 */
#ifndef DECODE_HEAP_PACKED_H
#define DECODE_HEAP_PACKED_H

#include "decode/heap/graph.h"
#include "protocol/codec.h"

#include <zstd.h>

enum graph_tag { GRAPH_TAG_OBJECT, GRAPH_TAG_REFERENCE, GRAPH_TAG_HOLDER, GRAPH_TAG_ROOT };

enum {
    GRAPH_FRAME_SIZE = 1 << 19,
    GRAPH_MAX_NAME = 1024,
    GRAPH_MAX_RECORD = 1 + 3 * VARINT_MAX + GRAPH_MAX_NAME,
};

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
void graph_put_holder(struct graph_writer *writer, enum root_kind kind, const char *name,
                      size_t name_size);
void graph_put_root(struct graph_writer *writer, uint64_t target, uint64_t offset);
/* False if it has failed. */
bool graph_writer_finish(struct graph_writer *writer);
void graph_writer_deinit(struct graph_writer *writer);

/* For graph_put. False if it has failed. */
bool graph_writer_make_room(struct graph_writer *writer);

/* Most numbers take one byte, and a branch on that lets the next one start early. */
ALWAYS_INLINE uint8_t *graph_put_number(uint8_t *out, uint64_t value)
{
    if (UNLIKELY(value >> 7))
        return varint_put(out, value);
    *out = (uint8_t)(value << 1 | 1);
    return out + 1;
}

/* Returns where the record's next byte goes, or NULL. */
ALWAYS_INLINE uint8_t *graph_put(struct graph_writer *writer, enum graph_tag tag,
                                 const uint64_t *values, size_t count)
{
    if (UNLIKELY(!writer->raw.count || writer->raw.count >= GRAPH_FRAME_SIZE) &&
        !graph_writer_make_room(writer))
        return NULL;
    uint8_t *start = writer->raw.items;
    uint8_t *out = start + writer->raw.count;
    *out++ = (uint8_t)tag;
#pragma GCC unroll 3
    for (size_t i = 0; i < count; i++)
        out = graph_put_number(out, values[i]);
    writer->raw.count = (size_t)(out - start);
    return out;
}

ALWAYS_INLINE void graph_put_object(struct graph_writer *writer, uint64_t address, uint64_t size,
                                    uint32_t group)
{
    graph_put(writer, GRAPH_TAG_OBJECT,
              (uint64_t[]){codec_fold(address - writer->address), size, group}, 3);
    writer->address = address;
    writer->objects++;
}

ALWAYS_INLINE void graph_put_reference(struct graph_writer *writer, uint64_t distance)
{
    if (!writer->objects)
        return;
    graph_put(writer, GRAPH_TAG_REFERENCE, (uint64_t[]){codec_fold(distance)}, 1);
    writer->references++;
}

ALWAYS_INLINE void graph_put_reference_to_address(struct graph_writer *writer, uint64_t address)
{
    graph_put_reference(writer, address - writer->address);
}

ALWAYS_INLINE void graph_put_reference_to_index(struct graph_writer *writer, uint32_t index)
{
    graph_put_reference(writer, (index - (writer->objects - 1)) * sizeof(uint64_t));
}

#endif
