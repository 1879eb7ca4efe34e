#include "decode/heap/packed.h"

#include "decode/stream/blocks.h"

static void close_frame(struct graph_writer *writer)
{
    struct frame frame = {0};
    struct array piece = {0};
    writer->failed |=
        !block_pack(&writer->compressor, writer->raw.items, writer->raw.count, &frame, &piece) ||
        !array_append(&writer->packed, 1, piece.items, frame.size);
    array_deinit(&piece);
    writer->raw.count = 0;
}

bool graph_writer_make_room(struct graph_writer *writer)
{
    if (writer->raw.count >= GRAPH_FRAME_SIZE)
        close_frame(writer);
    bool fits =
        array_reserve(&writer->raw, 1, GRAPH_FRAME_SIZE + GRAPH_MAX_RECORD - writer->raw.count);
    writer->failed |= !fits;
    return fits;
}

void graph_put_holder(struct graph_writer *writer, enum root_kind kind, const char *name,
                      size_t name_size)
{
    size_t size = name_size ? strnlen(name, MIN(name_size, GRAPH_MAX_NAME)) : 0;
    uint8_t *out = graph_put(writer, GRAPH_TAG_HOLDER, (uint64_t[]){kind, size}, 2);
    if (out && size) {
        memcpy(out, name, size);
        writer->raw.count += size;
    }
}

void graph_put_root(struct graph_writer *writer, uint64_t target, uint64_t offset)
{
    graph_put(writer, GRAPH_TAG_ROOT, (uint64_t[]){target, offset}, 2);
}

bool graph_writer_finish(struct graph_writer *writer)
{
    close_frame(writer);
    writer->failed |=
        writer->objects > GRAPH_MAX_OBJECTS || writer->references > GRAPH_MAX_REFERENCES;
    return !writer->failed;
}

void graph_writer_deinit(struct graph_writer *writer)
{
    array_deinit(&writer->packed);
    array_deinit(&writer->raw);
    ZSTD_freeCCtx(writer->compressor);
    *writer = (struct graph_writer){0};
}
