#include "decode/heap/unpack.h"

#include "common/hash.h"
#include "decode/heap/address_index.h"
#include "decode/heap/packed.h"

#include <errno.h>
#include <stdlib.h>

struct reader {
    const struct packed_graph *packed;
    struct graph *graph;
    uint32_t objects, references, holder;
    uint64_t address;
    struct map holders; /* by kind and name */
    /* A target may come later than what refers to it. */
    uint64_t *target_addresses; /* by edge; NULL where targets are indexes */
    struct array root_targets;
};

/*
 * While the graph is read, all targets are in `edges` and a node says only where its own start.
 * This gives the nodes their final form, and drops the references that name no object.
 */
static int fill_nodes(struct graph *graph, uint32_t references)
{
    uint32_t *edges = graph->edges;
    uint32_t kept = 0;
    for (uint32_t object = 0, edge = 0; object < graph->count; object++) {
        uint32_t first = kept;
        uint32_t end = object + 1 < graph->count ? graph->nodes[object + 1].words[1] : references;
        for (; edge < end; edge++) {
            edges[kept] = edges[edge];
            kept += edges[edge] != GRAPH_NONE;
        }
        uint32_t count = kept - first;
        if (count >= GRAPH_NONE - GRAPH_MAX_OBJECTS)
            return -EIO;
        graph->edge_count += count;
        if (count > 2) {
            graph->nodes[object] = (struct graph_node){{GRAPH_MAX_OBJECTS + count, first}};
            continue;
        }
        graph->nodes[object] = (struct graph_node){
            {count ? edges[first] : GRAPH_NONE, count > 1 ? edges[first + 1] : GRAPH_NONE}};
        kept = first;
    }
    column_trim(edges, (size_t)kept * sizeof *edges);
    return 0;
}

ALWAYS_INLINE int read_object(struct reader *reader, uint64_t distance, uint64_t size,
                              uint64_t group)
{
    struct graph *graph = reader->graph;
    if (reader->objects == graph->count || group >= reader->packed->groups)
        return -EIO;
    uint32_t object = reader->objects++;
    if (graph->addresses)
        graph->addresses[object] = reader->address += distance;
    graph->sizes[object] = (uint16_t)MIN(size, GRAPH_LARGE_SIZE);
    graph->groups[object] = (uint16_t)group;
    if (UNLIKELY(graph->groups_high))
        graph->groups_high[object] = (uint16_t)(group >> 16);
    graph->nodes[object].words[1] = reader->references;
    return LIKELY(size < GRAPH_LARGE_SIZE) || map_put(&graph->large_sizes, object, size) ? 0
                                                                                         : -ENOMEM;
}

ALWAYS_INLINE int read_reference(struct reader *reader, uint64_t distance)
{
    if (!reader->objects || reader->references == reader->packed->references)
        return -EIO;
    if (reader->target_addresses) {
        reader->target_addresses[reader->references++] = reader->address + distance;
        return 0;
    }
    uint64_t target = reader->objects - 1 + (uint64_t)((int64_t)distance >> 3);
    reader->graph->edges[reader->references++] = (uint32_t)target;
    return target < reader->graph->count ? 0 : -EIO;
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
    if (!reader->holder)
        return 0;
    struct graph_root root = {.holder = reader->holder - 1, offset};
    return graph->roots.count < GRAPH_MAX_OBJECTS &&
                   array_append(&graph->roots, sizeof root, &root, 1) &&
                   array_append(&reader->root_targets, sizeof target, &target, 1)
               ? 0
               : -ENOMEM;
}

ALWAYS_INLINE uint64_t take_number(const uint8_t **in)
{
    if (LIKELY(**in & 1))
        return *(*in)++ >> 1;
    uint64_t value;
    *in = varint_get(*in, &value);
    return value;
}

/* There must be room for a record after `end`. */
static int read_records(struct reader *reader, const uint8_t *in, const uint8_t *end)
{
    int rc = 0;
    while (rc == 0 && in < end) {
        unsigned tag = *in++;
        uint64_t first = take_number(&in);
        if (tag == GRAPH_TAG_REFERENCE) {
            rc = read_reference(reader, codec_unfold(first));
            continue;
        }
        uint64_t second = take_number(&in);
        if (tag == GRAPH_TAG_OBJECT) {
            rc = read_object(reader, codec_unfold(first), second, take_number(&in));
        } else if (tag == GRAPH_TAG_ROOT) {
            rc = read_root(reader, first, second);
        } else if (tag == GRAPH_TAG_HOLDER && in <= end && second <= (size_t)(end - in)) {
            rc = read_holder(reader, first, in, second);
            in += second;
        } else {
            rc = -EIO;
        }
    }
    return in > end ? -EIO : rc;
}

static int read_frames(struct reader *reader)
{
    const uint8_t *in = reader->packed->bytes;
    uint8_t *raw = calloc(1, GRAPH_FRAME_SIZE + 2 * GRAPH_MAX_RECORD);
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int rc = raw && context ? 0 : -ENOMEM;
    for (size_t left = reader->packed->size, size; rc == 0 && left; in += size, left -= size) {
        size = ZSTD_findFrameCompressedSize(in, left);
        size_t raw_size =
            ZSTD_isError(size)
                ? size
                : ZSTD_decompressDCtx(context, raw, GRAPH_FRAME_SIZE + GRAPH_MAX_RECORD, in, size);
        if (ZSTD_isError(raw_size))
            size = 0;
        rc = size ? read_records(reader, raw, raw + raw_size) : -EIO;
    }
    ZSTD_freeDCtx(context);
    free(raw);
    return rc == 0 && reader->objects != reader->graph->count ? -EIO : rc;
}

/* Drops those that name no object. `index` is NULL where targets are indexes. */
static void resolve_roots(const struct reader *reader, const struct address_index *index)
{
    struct graph *graph = reader->graph;
    struct graph_root *roots = graph->roots.items;
    graph->roots.count = 0;
    for (size_t i = 0; i < reader->root_targets.count; i++) {
        const uint64_t *target = ARRAY_AT(&reader->root_targets, uint64_t, i);
        roots[i].object = *target < graph->count ? (uint32_t)*target : GRAPH_NONE;
        if (index)
            address_index_find(index, target, 1, &roots[i].object);
        if (roots[i].object != GRAPH_NONE)
            roots[graph->roots.count++] = roots[i];
    }
}

static int resolve_addresses(const struct reader *reader)
{
    struct graph *graph = reader->graph;
    struct address_index index;
    bool fits = address_index_init(&index, graph);
    if (fits) {
        address_index_find(&index, reader->target_addresses, reader->references, graph->edges);
        resolve_roots(reader, &index);
    }
    address_index_deinit(&index);
    return fits ? 0 : -ENOMEM;
}

int graph_unpack(const struct packed_graph *packed, struct graph *out)
{
    *out = (struct graph){0};
    if (packed->objects > GRAPH_MAX_OBJECTS || packed->references > GRAPH_MAX_REFERENCES)
        return -EIO;
    bool has_addresses = packed->by_address || !packed->skips_addresses;
    bool has_many_groups = packed->groups > UINT16_MAX;
    *out = (struct graph){.count = (uint32_t)packed->objects,
                          .addresses = has_addresses ? COLUMN(uint64_t, packed->objects) : NULL,
                          .sizes = COLUMN(uint16_t, packed->objects),
                          .groups = COLUMN(uint16_t, packed->objects),
                          .groups_high = has_many_groups ? COLUMN(uint16_t, packed->objects) : NULL,
                          .nodes = COLUMN(struct graph_node, packed->objects),
                          .edges = COLUMN(uint32_t, packed->references)};
    if ((has_addresses && !out->addresses) || (has_many_groups && !out->groups_high) ||
        !out->sizes || !out->groups || !out->nodes || !out->edges)
        return -ENOMEM;

    struct reader reader = {packed, .graph = out};
    if (packed->by_address && !(reader.target_addresses = COLUMN(uint64_t, packed->references)))
        return -ENOMEM;
    int rc = read_frames(&reader);
    if (rc == 0 && packed->by_address)
        rc = resolve_addresses(&reader);
    else
        resolve_roots(&reader, NULL);
    column_destroy(reader.target_addresses);
    array_deinit(&reader.root_targets);
    map_deinit(&reader.holders);
    if (packed->skips_addresses) {
        column_destroy(out->addresses);
        out->addresses = NULL;
    }
    return rc < 0 ? rc : fill_nodes(out, reader.references);
}
