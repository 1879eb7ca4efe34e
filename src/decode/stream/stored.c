#include "decode/stream/stored.h"

#include "common/hash.h"
#include "common/io.h"
#include "decode/profile/old_cuts.h"
#include "decode/stream/blocks.h"
#include "decode/stream/frames.h"

enum { PIECE_SIZE = 1 << 20, MAX_CHECKED_SIZE = 1 << 16, WRITE_SIZE = 1 << 16 };

/*
 * In a TABLE frame, `first_time` is the hash of the table's name and `stream` its row size. An
 * empty frame with neither closes the file.
 */
static uint64_t table_key(const struct table_info *table)
{
    return hash_text(table->name, 0);
}

struct table_writer {
    int fd;
    uint64_t sequence;
    ZSTD_CCtx *compressor;
    struct array packed;
    struct array pending; /* frames, so that a short session's many small tables take one write */
};

static int flush(struct table_writer *writer)
{
    int rc = io_write_all(writer->fd, writer->pending.items, writer->pending.count);
    writer->pending.count = 0;
    return rc;
}

static int put_frame(struct table_writer *writer, const struct frame *frame, const void *payload)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_put_header(frame, payload, header);
    if (!array_append(&writer->pending, 1, header, sizeof header) ||
        !array_append(&writer->pending, 1, payload, frame->size))
        return -ENOMEM;
    return writer->pending.count >= WRITE_SIZE ? flush(writer) : 0;
}

static int write_table(struct table_writer *writer, const struct table_info *table,
                       const char *state)
{
    struct array rows = {.items = (void *)(state + table->offset), .count = 1};
    if (!(table->flags & TABLE_SINGLE))
        rows = *(const struct array *)(state + table->offset);
    int rc = 0;
    for (size_t first = 0, count; rc == 0 && first < rows.count; first += count) {
        count = PIECE_SIZE / table->row_size;
        count = count < rows.count - first ? count : rows.count - first;
        struct frame frame = {.kind = FRAME_TABLE,
                              .position = writer->sequence++,
                              .first_time = table_key(table),
                              .stream = (uint32_t)table->row_size};
        rc = block_pack(&writer->compressor, table_row(&rows, table->row_size, first),
                        count * table->row_size, &frame, &writer->packed)
                 ? put_frame(writer, &frame, writer->packed.items)
                 : -ENOMEM;
    }
    return rc;
}

int stored_write(int fd, const char *summary, const struct profile *profile)
{
    struct table_writer writer = {.fd = fd, .sequence = 1};
    struct frame opening = {.kind = FRAME_SUMMARY, .size = (uint32_t)strlen(summary)};
    int rc = put_frame(&writer, &opening, summary);
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; rc == 0 && table->name; table++)
            rc = write_table(&writer, table, profile->states[part_index]);
    }
    ZSTD_freeCCtx(writer.compressor);
    array_deinit(&writer.packed);
    struct frame closing = {.kind = FRAME_TABLE, .position = writer.sequence};
    rc = rc < 0 ? rc : put_frame(&writer, &closing, "");
    rc = rc < 0 ? rc : flush(&writer);
    array_deinit(&writer.pending);
    return rc;
}

char *stored_summary(const uint8_t *data, size_t size)
{
    struct frame_walk walk = {.data = data, .size = size};
    bool valid = frame_walk_next(&walk) && walk.frame.kind == FRAME_SUMMARY &&
                 frame_payload_is_intact(&walk.frame, walk.payload);
    return valid ? strndup((const char *)walk.payload, walk.frame.size) : NULL;
}

static int refuse(const struct frame_walk *walk, struct error *error)
{
    return error_set(error, -EIO, "its file %s",
                     walk->other_version ? "was written by a newer Tapline; upgrade"
                                         : "is cut or damaged; remove it with 'tapline rm'");
}

int stored_check(const uint8_t *data, size_t size, struct error *error)
{
    bool is_small = size <= MAX_CHECKED_SIZE;
    struct frame_walk walk = {data, size, .offset = is_small ? 0 : size - FRAME_HEADER_SIZE};
    for (uint64_t sequence = 0; frame_walk_next(&walk); sequence++) {
        if ((is_small && walk.frame.position != sequence) ||
            !frame_payload_is_intact(&walk.frame, walk.payload))
            break;
        if (walk.frame.kind == FRAME_TABLE && !walk.frame.stream)
            return 0;
    }
    return refuse(&walk, error);
}

static int read_rows(const struct table_info *table, char *state, const struct array *raw,
                     size_t stored_size)
{
    /* Rows hold at least a word, so a small file cannot ask for memory without end. */
    if (stored_size < sizeof(uint64_t) || stored_size < table->row_size / 16)
        return -EIO;
    size_t shared_size = stored_size < table->row_size ? stored_size : table->row_size;
    for (size_t at = 0; at + stored_size <= raw->count; at += stored_size) {
        void *member = state + table->offset;
        void *row = table->flags & TABLE_SINGLE ? member : array_extend(member, table->row_size, 1);
        if (!row)
            return -ENOMEM;
        memcpy(row, ARRAY_AT(raw, char, at), shared_size);
    }
    return 0;
}

static int read_table(struct profile *profile, const struct frame *frame, const struct array *raw)
{
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; table->name; table++) {
            if (table_key(table) == frame->first_time)
                return read_rows(table, profile->states[part_index], raw, frame->stream);
        }
    }
    return 0;
}

int stored_read(const uint8_t *data, size_t size, struct error *error, struct profile **out)
{
    struct profile *profile = profile_create();
    if (!profile)
        return error_memory(error);
    struct frame_walk walk = {.data = data, .size = size};
    struct block_reader reader = {0};
    int rc = 0;
    bool closed = false;
    for (uint64_t sequence = 0; rc == 0 && !closed && frame_walk_next(&walk); sequence++) {
        if (walk.frame.position != sequence || !block_unpack(&reader, &walk.frame, walk.payload)) {
            rc = reader.ran_short ? -ENOMEM : -EIO;
        } else if (walk.frame.kind == FRAME_TABLE) {
            closed = !walk.frame.stream;
            rc = closed ? 0 : read_table(profile, &walk.frame, &reader.raw);
        }
    }
    block_reader_deinit(&reader);
    if (!closed) {
        profile_destroy(profile);
        return rc == -ENOMEM ? error_memory(error) : refuse(&walk, error);
    }
    old_cuts_mark(profile);
    *out = profile;
    return 0;
}
