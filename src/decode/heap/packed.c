#include "decode/heap/packed.h"

#include "common/hash.h"
#include "common/map.h"
#include "decode/stream/blocks.h"

#include <errno.h>
#include <stdlib.h>

enum tag { TAG_OBJECT, TAG_REFERENCE, TAG_HOLDER, TAG_ROOT };

enum {
    FRAME_SIZE = 1 << 19,
    MAX_NAME = 1024,
    MAX_RECORD = 1 + 3 * VARINT_MAX + MAX_NAME,
    LOOKUPS_AT_ONCE = 64,
};

static void close_frame(struct graph_writer *writer)
{
    struct frame frame;
    struct array piece = {0};
    writer->failed |=
        !block_pack(&writer->compressor, writer->raw.items, writer->raw.count, &frame, &piece) ||
        !array_append(&writer->packed, 1, piece.items, frame.size);
    array_deinit(&piece);
    writer->raw.count = 0;
}

/* Returns where the record's next byte goes, or NULL. */
ALWAYS_INLINE uint8_t *put(struct graph_writer *writer, enum tag tag, const uint64_t *values,
                           size_t count)
{
    if (UNLIKELY(writer->raw.count >= FRAME_SIZE))
        close_frame(writer);
    if (UNLIKELY(writer->raw.count + MAX_RECORD > writer->raw.capacity_bytes) &&
        !array_reserve(&writer->raw, 1, MAX_RECORD)) {
        writer->failed = true;
        return NULL;
    }
    uint8_t *start = writer->raw.items;
    uint8_t *out = start + writer->raw.count;
    *out++ = (uint8_t)tag;
    for (size_t i = 0; i < count; i++)
        out = varint_put(out, values[i]);
    writer->raw.count = (size_t)(out - start);
    return out;
}

void graph_put_object(struct graph_writer *writer, uint64_t address, uint64_t size, uint32_t group)
{
    put(writer, TAG_OBJECT, (uint64_t[]){codec_fold(address - writer->address), size, group}, 3);
    writer->address = address;
    writer->objects++;
}

static void put_reference(struct graph_writer *writer, uint64_t distance)
{
    if (!writer->objects)
        return;
    put(writer, TAG_REFERENCE, (uint64_t[]){codec_fold(distance)}, 1);
    writer->references++;
}

void graph_put_reference_to_address(struct graph_writer *writer, uint64_t address)
{
    put_reference(writer, address - writer->address);
}

void graph_put_reference_to_index(struct graph_writer *writer, uint32_t index)
{
    put_reference(writer, (index - (writer->objects - 1)) * sizeof(uint64_t));
}

void graph_put_holder(struct graph_writer *writer, enum root_kind kind, const char *name,
                      size_t name_size)
{
    size_t size = name_size ? strnlen(name, name_size < MAX_NAME ? name_size : MAX_NAME) : 0;
    uint8_t *out = put(writer, TAG_HOLDER, (uint64_t[]){kind, size}, 2);
    if (out && size) {
        memcpy(out, name, size);
        writer->raw.count += size;
    }
}

void graph_put_root(struct graph_writer *writer, uint64_t target, uint64_t offset)
{
    put(writer, TAG_ROOT, (uint64_t[]){target, offset}, 2);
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

struct reader {
    const struct packed_graph *packed;
    struct graph *graph;
    bool objects_only; /* the first of two passes, where targets are addresses */
    uint32_t objects, references, holder;
    uint64_t address;
    uint32_t *slots; /* a hash table of objects plus one, by address */
    uint64_t mask;
    struct map holders; /* by kind and name */
    /* References wait here, so that the cache misses of their lookups overlap. */
    uint64_t waiting[LOOKUPS_AT_ONCE];
    uint32_t waiting_count;
};

/* Neighbours on a page get neighbouring slots. */
static uint64_t home_slot(const struct reader *reader, uint64_t address)
{
    return (hash_u64(address >> 10) + (address >> 4 & 63)) & reader->mask;
}

static uint32_t *probe(const struct reader *reader, uint64_t address)
{
    uint64_t slot = home_slot(reader, address);
    for (uint64_t step = 1;
         reader->slots[slot] && reader->graph->addresses[reader->slots[slot] - 1] != address;)
        slot = (slot + step++) & reader->mask;
    return &reader->slots[slot];
}

static bool index_addresses(struct reader *reader)
{
    const struct graph *graph = reader->graph;
    while (reader->mask < 2 * (uint64_t)graph->count)
        reader->mask = 2 * reader->mask + 1;
    if (!(reader->slots = COLUMN(uint32_t, reader->mask + 1)))
        return false;
    for (uint32_t object = 0; object < graph->count; object++)
        *probe(reader, graph->addresses[object]) = object + 1;
    return true;
}

static void resolve_waiting(struct reader *reader)
{
    struct graph *graph = reader->graph;
    for (uint32_t i = 0; i < reader->waiting_count; i++)
        __builtin_prefetch(&graph->addresses[reader->slots[home_slot(reader, reader->waiting[i])]]);
    uint32_t *edges = graph->edges + reader->references - reader->waiting_count;
    for (uint32_t i = 0; i < reader->waiting_count; i++)
        edges[i] = *probe(reader, reader->waiting[i]) - 1;
    reader->waiting_count = 0;
}

static void drop_dangling(struct graph *graph)
{
    uint32_t kept = 0;
    for (uint32_t object = 0, edge = 0; object < graph->count; object++) {
        uint32_t end = graph->first_edge[object + 1];
        for (; edge < end; edge++) {
            if (graph->edges[edge] != GRAPH_NONE)
                graph->edges[kept++] = graph->edges[edge];
        }
        graph->first_edge[object + 1] = kept;
    }
    graph->edges[kept] = 0;
}

static int read_object(struct reader *reader, const uint64_t value[3])
{
    struct graph *graph = reader->graph;
    if (reader->objects == graph->count || value[2] >= reader->packed->groups)
        return -EIO;
    graph->addresses[reader->objects] = reader->address += codec_unfold(value[0]);
    graph->sizes[reader->objects] = value[1];
    graph->groups[reader->objects] = (uint32_t)value[2];
    graph->first_edge[reader->objects++] = reader->references;
    return 0;
}

static int read_reference(struct reader *reader, uint64_t distance)
{
    if (!reader->objects || reader->references == reader->packed->references)
        return -EIO;
    if (!reader->packed->by_address) {
        uint64_t target = reader->objects - 1 + (uint64_t)((int64_t)distance >> 3);
        reader->graph->edges[reader->references++] = (uint32_t)target;
        return target < reader->graph->count ? 0 : -EIO;
    }
    reader->references++;
    reader->waiting[reader->waiting_count++] = reader->address + distance;
    __builtin_prefetch(&reader->slots[home_slot(reader, reader->address + distance)]);
    if (reader->waiting_count == LOOKUPS_AT_ONCE)
        resolve_waiting(reader);
    return 0;
}

static int read_holder(struct reader *reader, uint64_t kind, const uint8_t *name, size_t size)
{
    struct graph *graph = reader->graph;
    uint64_t key = hash_bytes(name, size, kind);
    if ((reader->holder = (uint32_t)map_get(&reader->holders, key)))
        return 0;
    struct graph_holder holder = {kind < ROOT_KIND_COUNT ? (enum root_kind)kind : ROOT_OTHER,
                                  graph->names.count};
    bool fits = array_append(&graph->names, 1, name, size) && ARRAY_PUSH(&graph->names, char) &&
                array_append(&graph->holders, sizeof holder, &holder, 1) &&
                map_put(&reader->holders, key, graph->holders.count);
    reader->holder = (uint32_t)graph->holders.count;
    return fits ? 0 : -ENOMEM;
}

static int read_root(struct reader *reader, uint64_t target, uint64_t offset)
{
    struct graph *graph = reader->graph;
    if (reader->packed->by_address)
        target = *probe(reader, target) - 1;
    if (target >= graph->count || !reader->holder)
        return 0;
    struct graph_root root = {(uint32_t)target, reader->holder - 1, offset};
    return graph->roots.count < GRAPH_MAX_OBJECTS &&
                   array_append(&graph->roots, sizeof root, &root, 1)
               ? 0
               : -ENOMEM;
}

static int read_records(struct reader *reader, const uint8_t *in, const uint8_t *end)
{
    static const uint8_t value_counts[] = {3, 1, 2, 2};
    int rc = 0;
    while (rc == 0 && in < end) {
        unsigned tag = *in++;
        uint64_t value[3] = {0};
        if (tag >= ARRAY_SIZE(value_counts))
            return -EIO;
        for (unsigned i = 0; i < value_counts[tag]; i++)
            in = varint_get(in, &value[i]);
        uint64_t name_size = tag == TAG_HOLDER ? value[1] : 0;
        if (in > end || name_size > (size_t)(end - in))
            return -EIO;
        if (tag == TAG_OBJECT)
            rc = read_object(reader, value);
        else if (!reader->objects_only)
            rc = tag == TAG_REFERENCE ? read_reference(reader, codec_unfold(value[0]))
                 : tag == TAG_HOLDER  ? read_holder(reader, value[0], in, name_size)
                                      : read_root(reader, value[0], value[1]);
        in += name_size;
    }
    return rc;
}

static int read_frames(struct reader *reader, bool objects_only)
{
    reader->objects_only = objects_only;
    reader->objects = 0;
    reader->address = 0;
    const uint8_t *in = reader->packed->bytes;
    uint8_t *raw = calloc(1, FRAME_SIZE + 2 * MAX_RECORD);
    int rc = raw ? 0 : -ENOMEM;
    for (size_t left = reader->packed->size, size; rc == 0 && left; in += size, left -= size) {
        size = ZSTD_findFrameCompressedSize(in, left);
        size_t raw_size =
            ZSTD_isError(size) ? size : ZSTD_decompress(raw, FRAME_SIZE + MAX_RECORD, in, size);
        if (ZSTD_isError(raw_size))
            size = 0;
        rc = size ? read_records(reader, raw, raw + raw_size) : -EIO;
    }
    free(raw);
    return rc == 0 && reader->objects != reader->graph->count ? -EIO : rc;
}

int graph_unpack(const struct packed_graph *packed, struct graph *out)
{
    *out = (struct graph){0};
    if (packed->objects > GRAPH_MAX_OBJECTS || packed->references > GRAPH_MAX_REFERENCES)
        return -EIO;
    *out = (struct graph){.count = (uint32_t)packed->objects,
                          .addresses = COLUMN(uint64_t, packed->objects + 1),
                          .sizes = COLUMN(uint64_t, packed->objects),
                          .groups = COLUMN(uint32_t, packed->objects),
                          .first_edge = COLUMN(uint32_t, packed->objects + 1),
                          .edges = COLUMN(uint32_t, packed->references + 1)};
    if (!out->addresses || !out->sizes || !out->groups || !out->first_edge || !out->edges)
        return -ENOMEM;

    struct reader reader = {packed, out, .mask = 1};
    int rc = packed->by_address ? read_frames(&reader, true) : 0;
    if (rc == 0 && packed->by_address && !index_addresses(&reader))
        rc = -ENOMEM;
    rc = rc < 0 ? rc : read_frames(&reader, false);
    out->first_edge[out->count] = reader.references;
    if (rc == 0 && packed->by_address) {
        resolve_waiting(&reader);
        drop_dangling(out);
    }
    column_destroy(reader.slots);
    map_deinit(&reader.holders);
    return rc;
}
