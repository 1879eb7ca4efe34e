/*
 * Lengauer and Tarjan's algorithm with path compression, without recursion. Semi-NCA is a little
 * faster on most heaps, but quadratic on a long list that ends in a shared table. Objects are known
 * by their depth-first numbers; number 0 stands for all roots together.
 */
#include "decode/heap/dominators.h"

#include "common/macros.h"
#include "decode/heap/reach.h"

#include <stdlib.h>

enum { AHEAD = 16 };

struct vertex {
    uint32_t ancestor; /* at first, the parent in the search */
    uint32_t semi;
    uint32_t best, best_semi; /* the least semi on the way up to `ancestor`, and who has it */
};

struct search {
    const struct graph *graph;
    uint32_t count;          /* numbers given out */
    uint32_t first_lost;     /* the first number of an unreachable object */
    uint32_t *numbers;       /* by object; 0 for none yet */
    uint32_t *first_targets; /* by object; only a hint */
    struct vertex *vertices;
    /* For each vertex, the later ones that refer to it. */
    uint32_t *first_referrer, *referrers;
};

ALWAYS_INLINE void prefetch_object(const struct search *search, uint32_t object)
{
    __builtin_prefetch(&search->numbers[object]);
    __builtin_prefetch(&search->first_targets[object]);
    __builtin_prefetch(&search->graph->first_edge[object]);
}

ALWAYS_INLINE uint32_t visit(struct search *search, uint32_t object, uint32_t parent)
{
    const struct graph *graph = search->graph;
    uint32_t number = search->numbers[object] = search->count++;
    /* Until the search is over, the last two hold the range of the edges still to follow. */
    search->vertices[number] =
        (struct vertex){parent, parent, graph->first_edge[object], graph->first_edge[object + 1]};
    /* The next step's cache misses overlap with that of this object's edges. */
    prefetch_object(search, search->first_targets[object]);
    __builtin_prefetch(&graph->edges[graph->first_edge[object]]);
    return number;
}

static void search_from(struct search *search, uint32_t root)
{
    if (search->numbers[root]) {
        search->vertices[search->numbers[root]].semi = 0;
        return;
    }
    const uint32_t *edges = search->graph->edges;
    for (uint32_t number = visit(search, root, 0); number;) {
        struct vertex *vertex = &search->vertices[number];
        if (vertex->best == vertex->best_semi) {
            number = vertex->ancestor;
            /* The search is likely to go back up through the vertices before this one. */
            if (number > AHEAD) {
                __builtin_prefetch(&edges[vertex[-AHEAD].best]);
                __builtin_prefetch(&search->numbers[edges[vertex[-AHEAD / 2].best]]);
            }
            continue;
        }
        uint32_t target = edges[vertex->best++];
        prefetch_object(search, edges[vertex->best]);
        if (!search->numbers[target])
            number = visit(search, target, number);
    }
}

/* What is lost keeps nothing alive that the program can reach. */
ALWAYS_INLINE bool counts(const struct search *search, uint32_t from, uint32_t to)
{
    return from != to && (from < search->first_lost || to >= search->first_lost);
}

/* An earlier referrer is a candidate for `semi` as it is, so only the later ones are listed. */
static bool list_referrers(struct search *search)
{
    const struct graph *graph = search->graph;
    uint32_t edge_count = graph->first_edge[graph->count];
    uint32_t *first = search->first_referrer = COLUMN(uint32_t, (size_t)search->count + 1);
    if (!first)
        return false;
    for (bool filling = false;; filling = true) {
        for (uint32_t object = 0, edge = 0; object < graph->count; object++) {
            uint32_t from = search->numbers[object];
            for (; edge < graph->first_edge[object + 1]; edge++) {
                if (edge_count - edge > 2 * AHEAD) {
                    __builtin_prefetch(&search->numbers[graph->edges[edge + 2 * AHEAD]]);
                    uint32_t soon = search->numbers[graph->edges[edge + AHEAD]];
                    __builtin_prefetch(&first[soon]);
                    if (!filling)
                        __builtin_prefetch(&search->vertices[soon]);
                }
                uint32_t to = search->numbers[graph->edges[edge]];
                if (from > to && counts(search, from, to)) {
                    if (filling)
                        search->referrers[--first[to]] = from;
                    else
                        first[to]++;
                } else if (!filling && from < to && from < search->vertices[to].semi) {
                    search->vertices[to].semi = from;
                }
            }
        }
        if (filling)
            return true;
        for (uint32_t number = 1; number <= search->count; number++)
            first[number] += first[number - 1];
        if (!(search->referrers = COLUMN(uint32_t, first[search->count])))
            return false;
    }
}

/* Of the vertices above `number` that come after `limit`, and itself, the one of least semi. */
ALWAYS_INLINE const struct vertex *evaluate(struct vertex *vertices, uint32_t number,
                                            uint32_t limit)
{
    /* Up, turning the links round; then down, pointing each at the top. */
    uint32_t below = 0;
    while (vertices[number].ancestor > limit) {
        uint32_t above = vertices[number].ancestor;
        vertices[number].ancestor = below;
        below = number;
        number = above;
    }
    while (below) {
        const struct vertex *above = &vertices[number];
        struct vertex *vertex = &vertices[number = below];
        below = vertex->ancestor;
        vertex->ancestor = above->ancestor;
        if (above->best_semi < vertex->best_semi) {
            vertex->best = above->best;
            vertex->best_semi = above->best_semi;
        }
    }
    return &vertices[number];
}

/* Takes each of the next few evaluations a step up its path, so that their cache misses overlap. */
ALWAYS_INLINE void climb_ahead(const struct search *search, uint32_t climbers[AHEAD], uint32_t next,
                               uint32_t limit)
{
    for (uint32_t i = next % 2; i < AHEAD; i += 2) {
        if (climbers[i] > limit)
            __builtin_prefetch(
                &search->vertices[climbers[i] = search->vertices[climbers[i]].ancestor]);
    }
    climbers[next % AHEAD] = next >= AHEAD ? search->referrers[next - AHEAD] : 0;
    __builtin_prefetch(&search->vertices[climbers[next % AHEAD]]);
}

/* `buckets` and, for now, `idoms` link the vertices that have the same semi. */
static void find_idoms(const struct search *search, uint32_t *idoms, uint32_t *buckets)
{
    struct vertex *vertices = search->vertices;
    uint32_t climbers[AHEAD] = {0};
    for (uint32_t number = search->count - 1; number > 0; number--) {
        for (uint32_t member = buckets[number], next; member; member = next) {
            next = idoms[member];
            const struct vertex *found = evaluate(vertices, member, number);
            idoms[member] = found->best_semi < number ? found->best : number;
        }
        struct vertex *vertex = &vertices[number];
        for (uint32_t i = search->first_referrer[number + 1];
             vertex->semi && i-- > search->first_referrer[number];) {
            climb_ahead(search, climbers, i, number);
            uint32_t semi = evaluate(vertices, search->referrers[i], number)->best_semi;
            vertex->semi = semi < vertex->semi ? semi : vertex->semi;
        }
        vertex->best = number;
        vertex->best_semi = vertex->semi;
        if (vertex->semi == vertex->ancestor || !vertex->semi) {
            idoms[number] = vertex->semi;
        } else {
            idoms[number] = buckets[vertex->semi];
            buckets[vertex->semi] = number;
        }
    }
    for (uint32_t number = 1; number < search->count; number++) {
        if (idoms[number] != vertices[number].semi)
            idoms[number] = idoms[idoms[number]];
    }
}

/* A dominator's number is below those of what it dominates, so plain loops do for a traversal. */
static bool lay_out(const struct search *search, uint32_t *idoms, struct dominators *out)
{
    const struct graph *graph = search->graph;
    struct dominated *sums = COLUMN(struct dominated, search->count);
    out->places = sums ? COLUMN(struct dominated, graph->count) : NULL;
    if (!out->places) {
        column_destroy(sums);
        return false;
    }
    for (uint32_t object = 0; object < graph->count; object++)
        sums[search->numbers[object]] =
            (struct dominated){graph->sizes[object], 1, graph->groups[object]};
    for (uint32_t number = search->count - 1; number > 0; number--) {
        sums[idoms[number]].retained_bytes += sums[number].retained_bytes;
        sums[idoms[number]].end += sums[number].end;
    }
    /* Once a vertex is placed, its `end` in `sums` is where its next child goes. */
    sums[0].end = 0;
    for (uint32_t number = 1; number < search->count; number++) {
        uint32_t place = sums[idoms[number]].end;
        sums[number].end = sums[idoms[number]].end += sums[number].end;
        out->places[place] = sums[number];
        sums[number].end = place + 1;
    }
    out->count = graph->count;
    column_destroy(sums);
    return true;
}

bool dominators_find(const struct graph *graph, const uint8_t *verdicts, struct dominators *out)
{
    *out = (struct dominators){0};
    size_t count = (size_t)graph->count + 1;
    struct search search = {graph, 1, .numbers = COLUMN(uint32_t, count),
                            .vertices = COLUMN(struct vertex, count)};
    uint32_t *idoms = COLUMN(uint32_t, count);
    uint32_t *buckets = COLUMN(uint32_t, count);
    bool fits = search.numbers && search.vertices && idoms && buckets;
    if (fits) {
        search.first_targets = idoms;
        for (uint32_t object = 0; object < graph->count; object++)
            idoms[object] = graph->edges[graph->first_edge[object]];
        ARRAY_EACH (&graph->roots, const struct graph_root, root)
            search_from(&search, root->object);
        search.first_lost = search.count;
        for (uint32_t object = 0; object < graph->count; object++) {
            if (verdicts[object] == VERDICT_DIRECT)
                search_from(&search, object);
        }
        fits = list_referrers(&search);
    }
    if (fits)
        find_idoms(&search, idoms, buckets);
    column_destroy(buckets);
    column_destroy(search.vertices);
    column_destroy(search.first_referrer);
    column_destroy(search.referrers);
    fits = fits && lay_out(&search, idoms, out);
    column_destroy(search.numbers);
    column_destroy(idoms);
    return fits;
}

void dominators_deinit(struct dominators *dominators)
{
    column_destroy(dominators->places);
}

bool dominators_sum(const struct dominators *dominators, const uint32_t *sets, size_t group_count,
                    uint64_t *bytes)
{
    uint32_t *counted_until = calloc(group_count + 1, sizeof *counted_until);
    for (uint32_t place = 0; counted_until && place < dominators->count; place++) {
        const struct dominated *object = &dominators->places[place];
        uint32_t set = sets[object->group];
        if (place >= counted_until[set]) {
            bytes[set] += object->retained_bytes;
            counted_until[set] = object->end;
        }
    }
    bool done = counted_until;
    free(counted_until);
    return done;
}
