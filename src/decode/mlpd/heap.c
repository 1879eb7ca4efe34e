/* The records about objects: collections, heap walks and their roots, and monitors. */
#include "decode/mlpd/decoder.h"

#include <stdlib.h>

enum {
    GC_OF_PHASE = 1,
    GC_OF_RESIZE,
    GC_OF_MOVES,
    GC_OF_HANDLE,
    GC_OF_HANDLE_FREE,
    GC_OF_HANDLE_WITH_BACKTRACE,
    GC_OF_HANDLE_FREE_WITH_BACKTRACE,
    GC_OF_FINALIZER_PASS, /* and the three further values of enum finalize_step */
};
enum { MONITOR_CONTENDED = 1, MONITOR_ACQUIRED, MONITOR_FAILED, MONITOR_WITH_BACKTRACE = 8 };

struct root {
    uint64_t slot, object;
    enum root_kind kind; /* unless the slot is in a known range */
};

struct root_range {
    uint64_t size, key;
    enum root_kind kind;
    const char *name;
};

static bool is_lock(void *decoder, uint64_t address)
{
    return map_get(&((struct decoder *)decoder)->heap.lock_ids, address);
}

static void move_lock(void *context, const struct move *move)
{
    struct decoder *decoder = context;
    if (!is_lock(decoder, move->from) && !is_lock(decoder, move->to))
        return;
    struct map *ids = &decoder->heap.lock_ids;
    uint64_t id = map_remove(ids, move->from);
    map_remove(ids, move->to);
    decoder_put(decoder, ids, move->to, id);
}

static void read_moves(struct decoder *decoder, struct buffer *buffer)
{
    struct heap_state *heap = &decoder->heap;
    uint64_t count = read_count(buffer);
    buffer->cursor.failed |= count % 2;
    for (count /= 2; count; count--) {
        uint64_t from = read_object(buffer);
        uint64_t to = read_object(buffer);
        DECODER_ADD(decoder, buffer, EVENT_GC_MOVE, from, to);
        struct move move = {from, .to = to};
        if (heap->lock_ids.count && heap->move_order.defers)
            decoder->out_of_memory |= !move_order_defer(&heap->move_order, move);
        else if (heap->lock_ids.count)
            move_lock(decoder, &move);
        if (map_get(&heap->moved_roots, from))
            decoder_put(decoder, &heap->moved_roots, from, to);
    }
}

static void read_phase(struct decoder *decoder, struct buffer *buffer)
{
    uint64_t phase = read_byte(buffer);
    uint64_t generation = read_byte(buffer);
    decoder->classes |= CLASS_GC;
    DECODER_ADD(decoder, buffer, EVENT_GC_PHASE, phase, generation);
    move_order_follow(&decoder->heap.move_order, phase,
                      (struct move_sink){move_lock, is_lock, decoder});
    /* Roots are written at every collection, and only the last one's belong to a heapshot. */
    if (phase == GC_START || phase == GC_STOPPING) {
        decoder->heap.roots.count = 0;
        map_deinit(&decoder->heap.moved_roots);
    }
}

static void read_handle(struct decoder *decoder, struct buffer *buffer, bool created,
                        bool has_backtrace)
{
    uint64_t kind = read_number(buffer);
    uint64_t number = read_number(buffer);
    uint64_t object = created ? read_object(buffer) : 0;
    uint32_t stack = read_stack(decoder, buffer, has_backtrace);
    if (created)
        DECODER_ADD(decoder, buffer, EVENT_HANDLE, object, kind, number, stack);
    else
        DECODER_ADD(decoder, buffer, EVENT_HANDLE_FREE, kind, number, stack);
}

void read_gc(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    unsigned step = subtype - GC_OF_FINALIZER_PASS;
    if (subtype == GC_OF_MOVES) {
        read_moves(decoder, buffer);
    } else if (subtype == GC_OF_PHASE) {
        read_phase(decoder, buffer);
    } else if (subtype == GC_OF_RESIZE) {
        uint64_t bytes = read_number(buffer);
        DECODER_ADD(decoder, buffer, EVENT_GC_RESIZE, bytes);
    } else if (subtype >= GC_OF_HANDLE && subtype <= GC_OF_HANDLE_FREE_WITH_BACKTRACE) {
        read_handle(decoder, buffer, subtype % 2 == GC_OF_HANDLE % 2,
                    subtype >= GC_OF_HANDLE_WITH_BACKTRACE);
    } else if (step <= FINALIZE_ONE_END) {
        uint64_t object = step >= FINALIZE_ONE ? read_object(buffer) : 0;
        DECODER_ADD(decoder, buffer, EVENT_FINALIZE, object, step, 0);
    } else {
        buffer->cursor.failed = true;
    }
}

/* Versions 13 and 14 give no slot but a kind: the first as a number, the second as that bit. */
static struct root read_old_root(struct decoder *decoder, struct buffer *buffer)
{
    /* The last is for pinned objects, which stacks point to. */
    static const enum root_kind kinds[] = {ROOT_STACK, ROOT_FINALIZER, ROOT_HANDLE, ROOT_OTHER,
                                           ROOT_STACK};
    struct root root = {.object = read_object(buffer)};
    uint64_t kind = decoder_version(decoder) == 13
                        ? read_byte(buffer)
                        : (uint64_t)__builtin_ffsll((long long)read_number(buffer)) - 1;
    read_number(buffer);
    root.kind = kind < ARRAY_SIZE(kinds) ? kinds[kind] : ROOT_OTHER;
    decoder_put(decoder, &decoder->heap.moved_roots, root.object, root.object);
    return root;
}

static void read_roots(struct decoder *decoder, struct buffer *buffer)
{
    bool has_slots = decoder_version(decoder) >= 15;
    uint64_t count = read_count(buffer);
    if (!has_slots)
        read_number(buffer);
    for (struct root *root;
         count-- && (root = decoder_push(decoder, &decoder->heap.roots, sizeof *root));) {
        if (has_slots) {
            root->slot = read_pointer(buffer);
            root->object = read_object(buffer);
        } else {
            *root = read_old_root(decoder, buffer);
        }
    }
}

static enum root_kind kind_of_source(uint64_t source)
{
    /* By MonoGCRootSource. The rest are the runtime's own tables. */
    static const enum root_kind kinds[] = {ROOT_OTHER,  ROOT_STACK,        ROOT_FINALIZER,
                                           ROOT_STATIC, ROOT_THREAD_LOCAL, ROOT_THREAD_LOCAL,
                                           ROOT_HANDLE};
    return source < ARRAY_SIZE(kinds) ? kinds[source] : ROOT_RUNTIME;
}

static void read_range(struct decoder *decoder, struct buffer *buffer, bool added)
{
    struct map *ranges = &decoder->heap.root_ranges;
    uint64_t start = read_pointer(buffer);
    free((void *)map_remove(ranges, start));
    if (!added)
        return;
    struct root_range range;
    range.size = read_number(buffer);
    range.kind = kind_of_source(read_byte(buffer));
    range.key = read_pointer(buffer);
    range.name = definitions_string(decoder, read_string(buffer));
    struct root_range *copy = malloc(sizeof *copy);
    if (copy && map_put(ranges, start, (uintptr_t)copy)) {
        *copy = range;
        return;
    }
    free(copy);
    decoder->out_of_memory = true;
}

/* The key of a range of static fields is their class's vtable. */
static const char *range_name(const struct decoder *decoder, const struct root_range *range)
{
    const char *class =
        range->kind == ROOT_STATIC ? definitions_type_name(decoder, range->key) : NULL;
    return class ? class : range->kind == ROOT_RUNTIME ? range->name : "";
}

static void end_walk(struct decoder *decoder, const struct buffer *buffer)
{
    struct heap_state *heap = &decoder->heap;
    struct spans ranges = {0};
    MAP_EACH (&heap->root_ranges, entry) {
        struct span *span =
            entry->value ? decoder_push(decoder, &ranges.items, sizeof *span) : NULL;
        if (span)
            *span =
                (struct span){entry->key, ((struct root_range *)entry->value)->size, entry->value};
    }
    ARRAY_EACH (&heap->roots, const struct root, root) {
        const struct span *span = spans_find(&ranges, root->slot);
        const struct root_range *range = span ? (struct root_range *)span->value : NULL;
        uint64_t moved = map_get(&heap->moved_roots, root->object);
        DECODER_ADD_WHOLE(decoder, buffer, EVENT_WALK_ROOT, range ? range_name(decoder, range) : "",
                          moved ? moved : root->object, range ? range->kind : root->kind);
    }
    array_deinit(&ranges.items);
    heap->roots.count = 0;
    DECODER_ADD_WHOLE(decoder, buffer, EVENT_WALK_END, "", 0);
}

void read_heap(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    struct heap_state *heap = &decoder->heap;
    if (subtype == HEAP_ROOTS) {
        read_roots(decoder, buffer);
    } else if (subtype == HEAP_START) {
        heap->walking = true;
        decoder_add(decoder, buffer, EVENT_WALK_BEGIN);
    } else if (subtype == HEAP_END) {
        if (heap->walking)
            end_walk(decoder, buffer);
        heap->walking = false;
    } else if ((subtype == HEAP_RANGE || subtype == HEAP_RANGE_REMOVED) &&
               decoder_version(decoder) >= 15) {
        read_range(decoder, buffer, subtype == HEAP_RANGE);
    } else {
        buffer->cursor.failed = true;
    }
}

/* The address where the lock was first seen; if another has had that, with a count on top. */
static uint64_t lock_id(struct decoder *decoder, uint64_t object)
{
    struct heap_state *heap = &decoder->heap;
    uint64_t id = map_get(&heap->lock_ids, object);
    if (id)
        return id;
    uint64_t earlier = map_get(&heap->lock_counts, object);
    decoder_put(decoder, &heap->lock_counts, object, earlier + 1);
    id = object ^ earlier << MLPD_ADDRESS_BITS;
    decoder_put(decoder, &heap->lock_ids, object, id);
    return id;
}

void read_monitor(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    bool is_old = decoder_version(decoder) <= 13;
    uint64_t kind = is_old ? subtype & 3 : read_byte(buffer);
    uint64_t lock = lock_id(decoder, read_object(buffer));
    uint32_t stack =
        read_stack(decoder, buffer,
                   subtype & MONITOR_WITH_BACKTRACE && (!is_old || kind == MONITOR_CONTENDED));
    if (kind == MONITOR_CONTENDED)
        DECODER_ADD_WHOLE(decoder, buffer, EVENT_LOCK_CONTENDED, "", lock, stack, LOCK_MONITOR);
    else if (kind == MONITOR_ACQUIRED)
        DECODER_ADD(decoder, buffer, EVENT_LOCK_ACQUIRED, lock);
    else if (kind == MONITOR_FAILED)
        DECODER_ADD(decoder, buffer, EVENT_LOCK_FAILED, lock);
    else
        buffer->cursor.failed = true;
}

void heap_state_deinit(struct heap_state *heap)
{
    MAP_EACH (&heap->root_ranges, entry)
        free((void *)entry->value);
    map_deinit(&heap->root_ranges);
    array_deinit(&heap->roots);
    map_deinit(&heap->moved_roots);
    map_deinit(&heap->lock_ids);
    map_deinit(&heap->lock_counts);
    move_order_deinit(&heap->move_order);
}
