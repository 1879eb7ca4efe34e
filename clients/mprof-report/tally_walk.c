/* Sums every heapshot by type. That needs no graph, and so costs far less than the profile's. */
#include "clients/mprof-report/tally.h"

#include <stdlib.h>

enum { FROM_ROOT = MAX_TYPES, FROM_PINNING_ROOT, LOOKAHEAD = 8 };

/* Its target may come later in the walk. */
struct edge {
    uint64_t target;
    uint32_t from; /* a type, or a kind of root */
};

void tally_walk_deinit(struct tally_walk *walk)
{
    array_deinit(&walk->classes);
    array_deinit(&walk->edges);
    live_deinit(&walk->types);
}

static void add_object(struct tally *tally, const uint64_t *field)
{
    struct tally_walk *walk = &tally->walk;
    walk->type = field[WALK_OBJECT_TYPE] < MAX_TYPES ? (uint32_t)field[WALK_OBJECT_TYPE] : 0;
    struct shot_class *class = TABLE_ROW(&walk->classes, struct shot_class, walk->type);
    class = class ? class : array_reach(&walk->classes, sizeof *class, walk->type);
    if (!class ||
        (tally->counts_references &&
         !live_add(&walk->types, field[WALK_OBJECT_ADDRESS],
                   (struct live_block){.site = walk->type + 1}, &(struct live_block){0}))) {
        tally->out_of_memory = true;
        return;
    }
    class->type = walk->type;
    class->count++;
    class->bytes += field[WALK_OBJECT_SIZE];
}

ALWAYS_INLINE void add_edge(struct tally *tally, uint64_t target, uint32_t from)
{
    struct array *edges = &tally->walk.edges;
    if (LIKELY((edges->count + 1) * sizeof(struct edge) <= edges->capacity_bytes) ||
        array_reserve(edges, sizeof(struct edge), 1))
        *ARRAY_AT(edges, struct edge, edges->count++) = (struct edge){target, from};
    else
        tally->out_of_memory = true;
}

static void count_reference(struct tally *tally, struct shot *shot, struct map *rows, uint64_t type,
                            uint64_t from)
{
    struct shot_referrer *row =
        TABLE_ROW(&shot->referrers, struct shot_referrer, map_get(rows, type << 32 | from) - 1);
    if (row)
        row->count++;
    else
        tally->out_of_memory |= !array_append(&shot->referrers, sizeof *row,
                                              &(struct shot_referrer){type, from, 1}, 1) ||
                                !map_put(rows, type << 32 | from, shot->referrers.count);
}

static int by_type_and_count(const void *first, const void *second)
{
    const struct shot_referrer *a = first;
    const struct shot_referrer *b = second;
    return a->type != b->type     ? COMPARE(a->type, b->type)
           : a->count != b->count ? COMPARE(b->count, a->count)
                                  : COMPARE(a->from_type, b->from_type);
}

static void resolve_edges(struct tally *tally, struct shot *shot)
{
    struct tally_walk *walk = &tally->walk;
    struct map rows = {0};
    const struct edge *edges = walk->edges.items;
    for (size_t i = 0; i < walk->edges.count; i++) {
        if (i + LOOKAHEAD < walk->edges.count)
            live_prefetch(&walk->types, edges[i + LOOKAHEAD].target);
        uint32_t site = live_get(&walk->types, edges[i].target).site;
        struct shot_class *class = TABLE_ROW(&walk->classes, struct shot_class, (uint64_t)site - 1);
        if (class && edges[i].from < FROM_ROOT) {
            count_reference(tally, shot, &rows, class->type, edges[i].from);
        } else if (class) {
            class->roots++;
            class->pinning_roots += edges[i].from == FROM_PINNING_ROOT;
        }
    }
    map_deinit(&rows);
    if (shot->referrers.count)
        qsort(shot->referrers.items, shot->referrers.count, sizeof(struct shot_referrer),
              by_type_and_count);
    for (size_t i = shot->referrers.count; i--;) {
        uint64_t type = ARRAY_AT(&shot->referrers, struct shot_referrer, i)->type;
        ARRAY_AT(&walk->classes, struct shot_class, type)->first_referrer = i;
        ARRAY_AT(&walk->classes, struct shot_class, type)->referrer_count++;
    }
}

static void end_walk(struct tally *tally)
{
    struct tally_walk *walk = &tally->walk;
    struct shot *shot = ARRAY_PUSH(&tally->shots, struct shot);
    walk->open = false;
    tally->out_of_memory |= !shot;
    if (!shot)
        return;
    *shot = (struct shot){walk->time_ns, .roots = walk->roots};
    resolve_edges(tally, shot);
    ARRAY_EACH (&walk->classes, const struct shot_class, class) {
        if (class->count)
            tally->out_of_memory |= !array_append(&shot->classes, sizeof *class, class, 1);
    }
}

ALWAYS_INLINE void take(struct tally *tally, const struct event *event)
{
    struct tally_walk *walk = &tally->walk;
    if (event->kind == EVENT_WALK_BEGIN) {
        live_deinit(&walk->types);
        walk->classes.count = walk->edges.count = walk->roots = walk->type = 0;
        walk->time_ns = event->time;
        walk->open = true;
    } else if (!walk->open) {
        return;
    } else if (event->kind == EVENT_WALK_OBJECT) {
        add_object(tally, event->field);
    } else if (event->kind == EVENT_WALK_REFERENCE && tally->counts_references) {
        add_edge(tally, event->field[WALK_REFERENCE_TARGET], walk->type);
    } else if (event->kind == EVENT_WALK_ROOT) {
        /* What a stack or a register points to cannot be moved. */
        uint64_t kind = event->field[WALK_ROOT_KIND];
        walk->roots++;
        add_edge(tally, event->field[WALK_ROOT_TARGET],
                 kind == ROOT_STACK || kind == ROOT_REGISTER ? FROM_PINNING_ROOT : FROM_ROOT);
    } else if (event->kind == EVENT_WALK_END) {
        end_walk(tally);
    }
}

size_t tally_take_walk(struct tally *tally, const struct event *events, size_t count)
{
    size_t taken = 0;
    while (taken < count && tally_is_walk(events[taken].kind))
        take(tally, &events[taken++]);
    return taken;
}
