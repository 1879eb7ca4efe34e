/* Merged events as compressed blocks, the form that they have in recordings and on TCP. */
#ifndef DECODE_STREAM_BLOCKS_H
#define DECODE_STREAM_BLOCKS_H

#include "common/array.h"
#include "decode/packed.h"
#include "protocol/frame.h"

#include <zstd.h>

struct frame_sink {
    void (*take)(void *context, const struct frame *frame, const void *payload);
    void *context;
};

struct open_block {
    struct array bytes;
    struct codec codec;
    uint64_t first_time;
};

/* All zeros is a new one. */
struct block_packer {
    struct array packed;
    ZSTD_CCtx *compressor;
};

/* Returns the frame's new payload. One that is compressed stays, and so does any if memory is
 * short. */
const void *block_compress(struct block_packer *packer, struct frame *frame, const void *payload);
void block_packer_deinit(struct block_packer *packer);

/* All zeros but for the first three members is a new one. */
struct block_writer {
    struct frame_sink sink;
    uint32_t stream;
    bool leaves_raw; /* the sink sees to block_compress */

    uint64_t sequence; /* a block lost for want of memory leaves a hole here, which readers see */
    struct open_block context, events;
    struct open_block ending; /* END goes out last, so that a reader that has it has all */
    struct block_packer packer;
};

/* Gives the batch's tallies and other events the encoded sizes that a reader will find. */
void block_writer_put(struct block_writer *writer, struct packed_batch *batch);
void block_writer_flush(struct block_writer *writer);
/* Drops what was not flushed. */
void block_writer_deinit(struct block_writer *writer);

/* All zeros is a new one. */
struct block_reader {
    struct array raw;
    ZSTD_DCtx *decompressor;
    bool ran_short; /* a block failed for want of memory, and may be intact */
};

/* Compresses `size` bytes into the frame's payload, `packed`. */
bool block_pack(ZSTD_CCtx **compressor, const void *raw, size_t size, struct frame *frame,
                struct array *packed);
/* Checks and unpacks any frame's payload into `reader->raw`. */
bool block_unpack(struct block_reader *reader, const struct frame *frame, const void *payload);
/* False if the block is damaged. */
bool block_read(struct block_reader *reader, const struct frame *frame, const void *payload,
                struct packed_sink sink);
void block_reader_deinit(struct block_reader *reader);

static inline bool frame_holds_events(const struct frame *frame)
{
    return frame->kind == FRAME_CONTEXT || frame->kind == FRAME_EVENTS;
}

#endif
