#include "decode/stream/blocks.h"

#include "decode/stream/decoding.h"

enum { BLOCK_SIZE = 1 << 20, COMPRESSION_LEVEL = 1, SHORTEST_EVENT_MATCH = 4 };

bool block_pack(ZSTD_CCtx **compressor, const void *raw, size_t size, struct frame *frame,
                struct array *packed)
{
    size_t room = ZSTD_compressBound(size);
    if (!*compressor)
        *compressor = ZSTD_createCCtx();
    if (!*compressor || !array_reserve(packed, 1, room))
        return false;
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    /* An event is shorter than the matches that this level looks for. */
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_minMatch,
                           frame->kind == FRAME_EVENTS ? SHORTEST_EVENT_MATCH : 0);
    size_t used = ZSTD_compress2(*compressor, packed->items, room, raw, size);
    frame->size = (uint32_t)used;
    frame->raw_size = (uint32_t)size;
    return !ZSTD_isError(used);
}

const void *block_compress(struct block_packer *packer, struct frame *frame, const void *payload)
{
    struct frame packed = *frame;
    if (frame->raw_size ||
        !block_pack(&packer->compressor, payload, frame->size, &packed, &packer->packed))
        return payload;
    *frame = packed;
    return packer->packed.items;
}

void block_packer_deinit(struct block_packer *packer)
{
    array_deinit(&packer->packed);
    ZSTD_freeCCtx(packer->compressor);
    packer->compressor = NULL;
}

static void close_block(struct block_writer *writer, struct open_block *block, enum frame_kind kind)
{
    if (!block->bytes.count)
        return;
    struct frame frame = {.kind = (uint8_t)kind,
                          .stream = writer->stream,
                          .position = writer->sequence++,
                          .first_time = block->first_time,
                          .last_time = block->codec.time,
                          .size = (uint32_t)block->bytes.count};
    const void *payload = block->bytes.items;
    if (!writer->leaves_raw)
        payload = block_compress(&writer->packer, &frame, payload);
    writer->sink.take(writer->sink.context, &frame, payload);
    block->bytes.count = 0;
}

static void close_pair(struct block_writer *writer)
{
    close_block(writer, &writer->context, FRAME_CONTEXT);
    close_block(writer, &writer->events, FRAME_EVENTS);
}

void block_writer_flush(struct block_writer *writer)
{
    close_pair(writer);
    close_block(writer, &writer->ending, FRAME_CONTEXT);
}

ALWAYS_INLINE void put(struct block_writer *writer, struct event *event)
{
    bool is_context = kind_table[event->kind].flags & KIND_CONTEXT;
    struct open_block *block = !is_context                ? &writer->events
                               : event->kind == EVENT_END ? &writer->ending
                                                          : &writer->context;
    size_t room = CODEC_SLACK + codec_room(event);
    if (UNLIKELY(block->bytes.count + room > block->bytes.capacity_bytes) &&
        !array_reserve(&block->bytes, 1, room)) {
        writer->sequence++;
        return;
    }
    uint8_t *start = block->bytes.items;
    uint8_t *out = start + block->bytes.count;
    if (UNLIKELY(out == start)) {
        block->first_time = event->time;
        out = codec_put_begin(&block->codec, out, event->thread, event->time);
    }
    out = codec_put_switch(&block->codec, out, event);
    event->encoded_size = (uint16_t)(codec_put_event(&block->codec, out, event) - out);
    block->bytes.count = (size_t)(out - start) + event->encoded_size;
    if (UNLIKELY(block->bytes.count >= BLOCK_SIZE))
        close_pair(writer);
}

void block_writer_put(struct block_writer *writer, struct packed_batch *batch)
{
    struct event event = {0};
    memset(batch->tallies, 0, sizeof batch->tallies);
    for (size_t heap = 0, other = 0;; other++) {
        for (; heap < packed_position(batch, other); heap++) {
            heap_event_unpack(&batch->heap[heap], &event);
            put(writer, &event);
            heap_tally_add(batch->tallies, &event);
        }
        if (other == batch->other_count)
            return;
        put(writer, &batch->others[other]);
    }
}

void block_writer_deinit(struct block_writer *writer)
{
    array_deinit(&writer->context.bytes);
    array_deinit(&writer->events.bytes);
    array_deinit(&writer->ending.bytes);
    block_packer_deinit(&writer->packer);
}

bool block_unpack(struct block_reader *reader, const struct frame *frame, const void *payload)
{
    size_t size = frame->raw_size ? frame->raw_size : frame->size;
    reader->raw.count = 0;
    if (!frame_payload_is_intact(frame, payload))
        return false;
    if (frame->raw_size && !reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    if ((frame->raw_size && !reader->decompressor) ||
        !array_reserve(&reader->raw, 1, size + CODEC_SLACK)) {
        reader->ran_short = true;
        return false;
    }
    memset(ARRAY_AT(&reader->raw, uint8_t, size), 0, CODEC_SLACK);
    if (!frame->raw_size)
        return array_append(&reader->raw, 1, payload, size);
    reader->raw.count = size;
    return ZSTD_decompressDCtx(reader->decompressor, reader->raw.items, size, payload,
                               frame->size) == size;
}

bool block_read(struct block_reader *reader, const struct frame *frame, const void *payload,
                struct packed_sink sink)
{
    if (!block_unpack(reader, frame, payload))
        return false;
    struct packed_storage storage;
    struct packed_batch batch = packed_in(&storage);
    struct codec codec = {0};
    const uint8_t *in = reader->raw.items;
    const uint8_t *end = in + reader->raw.count;
    while (in && in < end) {
        in = decode_events(&batch, EVENT_BATCH_SIZE, &codec, in, end, UINT64_MAX);
        packed_flush(&batch, sink);
    }
    return in;
}

void block_reader_deinit(struct block_reader *reader)
{
    array_deinit(&reader->raw);
    ZSTD_freeDCtx(reader->decompressor);
    reader->decompressor = NULL;
}
