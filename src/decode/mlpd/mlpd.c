/* The outer layers of the format: gzip, the file's header, and where each buffer starts and ends.
 */
#include "decode/mlpd/decoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define FILE_MAGIC "\x01\x5a\x50\x4d"
#define BUFFER_MAGIC "\x01\x4c\x50\x4d"

enum { MAGIC_SIZE = 4, GZIP_FIRST_BYTE = 0x1f, GZIP_WINDOW_BITS = 15 + 16 };
enum { MAX_PAYLOAD = 4 << 20, MAX_HEADER_TEXT = 1 << 20, PIECE_SIZE = 1 << 18 };
enum { FULL_CHUNK_BYTES = 1 << 19 };

struct mlpd {
    const char *name;
    struct chunk_sink sink;
    enum { PACKING_UNKNOWN, PACKING_NONE, PACKING_GZIP, PACKING_BROKEN } packing;
    z_stream gzip;
    bool in_gzip_member;
    struct array pending;     /* the start of a header or a buffer whose end has not come yet */
    size_t wanted;            /* how long that must be before it is worth another look */
    bool has_header, is_lost; /* lost: looking for the next buffer after damage */
    uint64_t damaged;
    struct decoder decoder;
    uint8_t unpacked[PIECE_SIZE];
};

struct mlpd *mlpd_create(const char *name, struct chunk_sink sink)
{
    struct mlpd *mlpd = calloc(1, sizeof *mlpd);
    if (mlpd) {
        mlpd->name = name;
        mlpd->sink = sink;
        mlpd->decoder.makes_steps = sink.takes_steps;
    }
    return mlpd;
}

void mlpd_destroy(struct mlpd *mlpd)
{
    if (!mlpd)
        return;
    inflateEnd(&mlpd->gzip);
    array_deinit(&mlpd->pending);
    decoder_deinit(&mlpd->decoder);
    free(mlpd);
}

static void flush_chunk(struct mlpd *mlpd)
{
    mlpd->sink.take(mlpd->sink.context, &mlpd->decoder.chunk);
}

const struct mlpd_facts *mlpd_facts(const struct mlpd *mlpd)
{
    return &mlpd->decoder.facts;
}

bool mlpd_recognizes(const uint8_t *data, size_t size)
{
    uint8_t start[MAGIC_SIZE] = {0};
    z_stream gzip = {.next_in = data,
                     .avail_in = (uInt)MIN(size, PIECE_SIZE),
                     .next_out = start,
                     .avail_out = sizeof start};
    if (size && *data == GZIP_FIRST_BYTE && inflateInit2(&gzip, GZIP_WINDOW_BITS) == Z_OK) {
        inflate(&gzip, Z_SYNC_FLUSH);
        inflateEnd(&gzip);
    } else if (size >= MAGIC_SIZE) {
        memcpy(start, data, MAGIC_SIZE);
    }
    return memcmp(start, FILE_MAGIC, MAGIC_SIZE) == 0;
}

static int refuse_as_foreign(const struct mlpd *mlpd, struct error *error)
{
    return error_set(error, -EIO, "%s is not the output of Mono's log profiler", mlpd->name);
}

/* False if its length is absurd. */
static bool read_header_text(struct cursor *cursor, char *out, size_t capacity)
{
    uint64_t size = cursor_fixed(cursor, 4);
    const uint8_t *text = size <= MAX_HEADER_TEXT ? cursor_take(cursor, size) : NULL;
    snprintf(out, capacity, "%.*s", text ? (int)size : 0, text ? (const char *)text : "");
    return size <= MAX_HEADER_TEXT;
}

/* Leaves the cursor failed if the header is not all there yet. */
static int read_header(struct mlpd *mlpd, struct cursor *cursor, struct error *error)
{
    struct mlpd_header *header = &mlpd->decoder.facts.header;
    const uint8_t *start = cursor_take(cursor, MAGIC_SIZE + 4);
    if (!start)
        return 0;
    if (memcmp(start, FILE_MAGIC, MAGIC_SIZE) != 0)
        return refuse_as_foreign(mlpd, error);
    header->major = start[MAGIC_SIZE];
    header->minor = start[MAGIC_SIZE + 1];
    header->version = start[MAGIC_SIZE + 2];
    header->pointer_size = start[MAGIC_SIZE + 3];
    if (header->version < MLPD_OLDEST_VERSION || header->version > MLPD_NEWEST_VERSION)
        return error_set(error, -EIO,
                         "%s has .mlpd data version %d, and Tapline reads %d to %d; use the "
                         "mprof-report of the Mono that wrote it",
                         mlpd->name, header->version, MLPD_OLDEST_VERSION, MLPD_NEWEST_VERSION);
    header->started_unix_ms = cursor_fixed(cursor, 8);
    if (header->major >= 3)
        cursor_take(cursor, 8);
    header->timer_overhead_ns = cursor_fixed(cursor, 4);
    cursor_take(cursor, 4);
    header->pid = cursor_fixed(cursor, 4);
    header->port = cursor_fixed(cursor, 2);
    if (!header->major)
        cursor_take(cursor, 2);
    else if (!read_header_text(cursor, header->arguments, sizeof header->arguments) ||
             !read_header_text(cursor, header->architecture, sizeof header->architecture) ||
             !read_header_text(cursor, header->system, sizeof header->system))
        return error_set(error, -EIO, "the .mlpd header of %s is damaged", mlpd->name);
    mlpd->has_header = !cursor->failed;
    if (mlpd->has_header)
        decoder_begin(&mlpd->decoder);
    return 0;
}

/* Returns how many bytes there are before what may be the next buffer, from `offset` on. */
static size_t skip_damage(struct mlpd *mlpd, const uint8_t *data, size_t size, size_t offset)
{
    mlpd->damaged += !mlpd->is_lost;
    /* What is left of a walk would make its missing objects look dead. */
    mlpd->decoder.heap.walking = false;
    const uint8_t *next = memmem(data + offset, size - offset, BUFFER_MAGIC, MAGIC_SIZE);
    mlpd->is_lost = !next;
    size_t tail = size - (MAGIC_SIZE - 1); /* may be the start of a magic number */
    return next ? (size_t)(next - data) : tail > offset ? tail : offset;
}

/* Returns how many bytes it has used, and sets `wanted` for the rest. */
static size_t read_buffers(struct mlpd *mlpd, const uint8_t *data, size_t size)
{
    for (size_t used = 0;;) {
        if (chunk_bytes(&mlpd->decoder.chunk) >= FULL_CHUNK_BYTES)
            flush_chunk(mlpd);
        const uint8_t *start = data + used;
        size_t left = size - used;
        mlpd->wanted = MLPD_BUFFER_HEADER_SIZE;
        if (left < mlpd->wanted || mlpd->decoder.out_of_memory)
            return used;
        uint32_t payload;
        memcpy(&payload, start + MAGIC_SIZE, sizeof payload);
        size_t damage = 1;
        if (memcmp(start, BUFFER_MAGIC, MAGIC_SIZE) == 0 && payload <= MAX_PAYLOAD) {
            mlpd->is_lost = false;
            mlpd->wanted += payload;
            if (left < mlpd->wanted)
                return used;
            if (decoder_read(&mlpd->decoder, start, mlpd->wanted, &damage)) {
                used += mlpd->wanted;
                continue;
            }
        }
        used += skip_damage(mlpd, start, left, damage);
    }
}

static int read_available(struct mlpd *mlpd, const uint8_t *data, size_t size, struct error *error,
                          size_t *used)
{
    struct cursor cursor = {data, data + size, false};
    int rc = mlpd->has_header ? 0 : read_header(mlpd, &cursor, error);
    *used = mlpd->has_header ? (size_t)(cursor.at - data) : 0;
    if (mlpd->has_header)
        *used += read_buffers(mlpd, data + *used, size - *used);
    else
        mlpd->wanted = size + 1;
    return rc == 0 && mlpd->decoder.out_of_memory ? error_memory(error) : rc;
}

/* Copies only a buffer that is split between two pieces. */
static int feed_plain(struct mlpd *mlpd, const uint8_t *data, size_t size, struct error *error)
{
    struct array *pending = &mlpd->pending;
    size_t used;
    while (pending->count && size) {
        size_t missing = mlpd->has_header ? mlpd->wanted - pending->count : size;
        size_t taken = MIN(missing, size);
        if (!array_append(pending, 1, data, taken))
            return error_memory(error);
        data += taken;
        size -= taken;
        int rc = read_available(mlpd, pending->items, pending->count, error, &used);
        if (rc < 0)
            return rc;
        array_remove(pending, 1, 0, used);
    }
    if (!size)
        return 0;
    int rc = read_available(mlpd, data, size, error, &used);
    if (rc == 0 && used < size && !array_append(pending, 1, data + used, size - used))
        return error_memory(error);
    return rc;
}

static int feed_gzip(struct mlpd *mlpd, const uint8_t *data, uInt size, struct error *error)
{
    z_stream *gzip = &mlpd->gzip;
    gzip->next_in = data;
    gzip->avail_in = size;
    int rc = 0;
    do {
        gzip->next_out = mlpd->unpacked;
        gzip->avail_out = sizeof mlpd->unpacked;
        mlpd->in_gzip_member |= gzip->avail_in > 0;
        int status = inflate(gzip, Z_NO_FLUSH);
        rc = feed_plain(mlpd, mlpd->unpacked, sizeof mlpd->unpacked - gzip->avail_out, error);
        if (status == Z_STREAM_END) {
            mlpd->in_gzip_member = false;
            inflateReset(gzip);
        } else if (status != Z_OK && status != Z_BUF_ERROR) {
            mlpd->packing = PACKING_BROKEN;
        }
    } while (rc == 0 && mlpd->packing == PACKING_GZIP && (gzip->avail_in || !gzip->avail_out));
    return rc;
}

int mlpd_feed(struct mlpd *mlpd, const uint8_t *data, size_t size, struct error *error)
{
    if (mlpd->packing == PACKING_UNKNOWN && size) {
        mlpd->packing = *data == GZIP_FIRST_BYTE ? PACKING_GZIP : PACKING_NONE;
        if (mlpd->packing == PACKING_GZIP && inflateInit2(&mlpd->gzip, GZIP_WINDOW_BITS) != Z_OK)
            return error_memory(error);
    }
    int rc = mlpd->packing == PACKING_NONE ? feed_plain(mlpd, data, size, error) : 0;
    for (size_t done = 0; rc == 0 && done < size && mlpd->packing == PACKING_GZIP;
         done += PIECE_SIZE)
        rc = feed_gzip(mlpd, data + done,
                       size - done < PIECE_SIZE ? (uInt)(size - done) : PIECE_SIZE, error);
    flush_chunk(mlpd);
    return rc;
}

/* Whether the stream ends inside a buffer. One that only claims to be so long hides others. */
static bool read_leftovers(struct mlpd *mlpd)
{
    const uint8_t *data = mlpd->pending.items;
    size_t size = mlpd->pending.count;
    while (size > MLPD_BUFFER_HEADER_SIZE && memmem(data + 1, size - 1, BUFFER_MAGIC, MAGIC_SIZE)) {
        size_t used = skip_damage(mlpd, data, size, 1);
        used += read_buffers(mlpd, data + used, size - used);
        data += used;
        size -= used;
    }
    return size && !mlpd->is_lost;
}

int mlpd_finish(struct mlpd *mlpd, struct error *error)
{
    struct decoder *decoder = &mlpd->decoder;
    if (!mlpd->has_header && mlpd->packing == PACKING_UNKNOWN)
        return error_set(error, -EIO, "%s is empty", mlpd->name);
    if (!mlpd->has_header && !mlpd_recognizes(mlpd->pending.items, mlpd->pending.count))
        return refuse_as_foreign(mlpd, error);
    if (!mlpd->has_header)
        return error_set(error, -EIO, "%s is cut or damaged inside its .mlpd header", mlpd->name);
    bool is_cut = read_leftovers(mlpd) || mlpd->in_gzip_member;
    /* After the shutdown, Mono writes the last buffer of each thread that is left, with its end. */
    is_cut |= decoder->saw_shutdown && !mlpd->damaged && decoder->thread_ends &&
              decoder->thread_ends < decoder->thread_starts;
    samples_name_native_code(decoder);
    decoder_sum_records(decoder);

    char text[128];
    snprintf(text, sizeof text, "the file is damaged: %" PRIu64 " of its buffers had to be skipped",
             mlpd->damaged);
    if (mlpd->damaged)
        decoder_define(decoder, event_warning(true, text));
    if (mlpd->packing == PACKING_BROKEN)
        decoder_define(decoder, event_warning(true, "the gzip data is damaged; what it gave before "
                                                    "that showed may be wrong too"));
    else if (is_cut)
        decoder_define(decoder, event_warning(true, "the file is cut; the figures are those of the "
                                                    "part before the cut"));
    else if (!decoder->saw_shutdown)
        decoder_define(decoder,
                       event_warning(true, "the file ends before the process does: it was "
                                           "cut, or the process was killed or still runs"));
    bool exited = decoder->saw_shutdown && !is_cut;
    decoder_define(decoder, (struct event){.time = decoder->latest_ns,
                                           .kind = EVENT_END,
                                           .field = {exited ? STATE_EXITED : STATE_LOST}});
    flush_chunk(mlpd);
    return decoder->out_of_memory ? error_memory(error) : 0;
}
