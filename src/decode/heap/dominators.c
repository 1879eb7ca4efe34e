/*
 * Georgiadis's Semi-NCA, without recursion. Its plain climb of the dominator tree is quadratic on a
 * long list that ends in a shared table, so this one jumps. Objects are known by their depth-first
 * numbers; number 0 stands for all roots together.
 */
#include "decode/heap/dominators.h"

#include "common/macros.h"
#include "decode/heap/reach.h"

#include <stdlib.h>
#include <string.h>

enum { AHEAD = 16 };

/* All that the search needs of an object, so that a step costs one cache miss. */
struct stop {
    uint32_t number; /* 0 for none yet */
    uint32_t first_edge;
    uint32_t targets[2]; /* only a hint */
};

struct vertex {
    uint32_t parent; /* in the search, and in the end in the dominator tree */
    union {
        uint32_t semi;
        uint32_t group; /* once the tree is known */
    };
    union { /* one for each phase */
        struct {
            uint32_t edge, end_edge; /* those still to follow */
        };
        uint32_t referrer_count;
        struct {
            uint32_t ancestor, least_semi; /* the least on the way up to `ancestor` */
        };
        struct {
            uint32_t depth, jump; /* in the dominator tree */
        };
        uint64_t retained_bytes;
    };
};

struct search {
    const struct graph *graph;
    uint32_t count;      /* numbers given out */
    uint32_t first_lost; /* the first number of an unreachable object */
    struct stop *stops;  /* by object, and one more */
    uint32_t *numbers;   /* by object */
    struct vertex *vertices;
    /* For each vertex, the later ones that refer to it. */
    uint32_t *first_referrer, *referrers;
};

ALWAYS_INLINE uint32_t visit(struct search *search, uint32_t object, uint32_t parent)
{
    struct stop *stop = &search->stops[object];
    /* The next step's cache miss overlaps with that of this object's edges. */
    __builtin_prefetch(&search->stops[stop->targets[0]]);
    __builtin_prefetch(&search->stops[stop->targets[1]]);
    search->vertices[search->count] = (struct vertex){
        parent, .semi = parent, .edge = stop->first_edge, .end_edge = stop[1].first_edge};
    return stop->number = search->count++;
}

static void search_from(struct search *search, uint32_t root)
{
    const struct stop *stops = search->stops;
    if (stops[root].number) {
        search->vertices[stops[root].number].semi = 0;
        return;
    }
    const uint32_t *edges = search->graph->edges;
    for (uint32_t number = visit(search, root, 0); number;) {
        struct vertex *vertex = &search->vertices[number];
        if (vertex->edge == vertex->end_edge) {
            vertex->referrer_count = 0;
            number = vertex->parent;
            /* The search is likely to go back up through the vertices before this one. */
            if (number > 2 * AHEAD) {
                __builtin_prefetch(&edges[vertex[-2 * (ptrdiff_t)AHEAD].edge]);
                __builtin_prefetch(&stops[edges[vertex[-AHEAD].edge]]);
            }
            continue;
        }
        uint32_t target = edges[vertex->edge++];
        __builtin_prefetch(&stops[edges[vertex->edge]]);
        if (!stops[target].number)
            number = visit(search, target, number);
    }
}

static void number_objects(struct search *search, const uint8_t *verdicts)
{
    const struct graph *graph = search->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t first = graph->first_edge[object];
        uint32_t second = first + (graph->first_edge[object + 1] - first > 1);
        search->stops[object] =
            (struct stop){0, first, {graph->edges[first], graph->edges[second]}};
    }
    search->stops[graph->count].first_edge = graph->first_edge[graph->count];
    ARRAY_EACH (&graph->roots, const struct graph_root, root)
        search_from(search, root->object);
    search->first_lost = search->count;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (verdicts[object] == VERDICT_DIRECT)
            search_from(search, object);
    }
    for (uint32_t object = 0; object < graph->count; object++)
        search->numbers[object] = search->stops[object].number;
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
                    __builtin_prefetch(filling ? (void *)&first[soon] : &search->vertices[soon]);
                }
                uint32_t to = search->numbers[graph->edges[edge]];
                if (from > to && counts(search, from, to)) {
                    if (filling)
                        search->referrers[--first[to]] = from;
                    else
                        search->vertices[to].referrer_count++;
                } else if (!filling && from < to && from < search->vertices[to].semi) {
                    search->vertices[to].semi = from;
                }
            }
        }
        if (filling)
            return true;
        for (uint32_t number = 1; number < search->count; number++)
            first[number] = first[number - 1] + search->vertices[number].referrer_count;
        first[search->count] = first[search->count - 1];
        if (!(search->referrers = COLUMN(uint32_t, first[search->count])))
            return false;
    }
}

/* The least semi of `number` and of the vertices above it that come after `limit`. */
ALWAYS_INLINE uint32_t evaluate(struct vertex *vertices, uint32_t number, uint32_t limit)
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
        if (above->least_semi < vertex->least_semi)
            vertex->least_semi = above->least_semi;
    }
    return vertices[number].least_semi;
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

static void find_semis(const struct search *search)
{
    struct vertex *vertices = search->vertices;
    uint32_t climbers[AHEAD] = {0};
    for (uint32_t number = search->count - 1; number > 0; number--) {
        struct vertex *vertex = &vertices[number];
        for (uint32_t i = search->first_referrer[number + 1];
             vertex->semi && i-- > search->first_referrer[number];) {
            climb_ahead(search, climbers, i, number);
            uint32_t semi = evaluate(vertices, search->referrers[i], number);
            vertex->semi = semi < vertex->semi ? semi : vertex->semi;
        }
        vertex->ancestor = vertex->parent;
        vertex->least_semi = vertex->semi;
    }
}

/*
 * A vertex hangs from the nearest of its parent's dominators that does not come after its semi.
 * Jumps have skew-binary lengths, as in Myers's random-access stack, so a climb is logarithmic.
 */
static void find_dominators(const struct search *search)
{
    struct vertex *vertices = search->vertices;
    for (struct vertex *vertex = vertices + 1; vertex < vertices + search->count; vertex++) {
        const struct vertex *above = &vertices[vertex->parent];
        while (vertex->parent > vertex->semi) {
            vertex->parent = above->jump > vertex->semi ? above->jump : above->parent;
            above = &vertices[vertex->parent];
        }
        const struct vertex *far = &vertices[above->jump];
        bool doubles = above->depth - far->depth == far->depth - vertices[far->jump].depth;
        vertex->jump = doubles ? far->jump : vertex->parent;
        vertex->depth = above->depth + 1;
    }
}

/* A dominator's number is below those of what it dominates, so plain loops do for a traversal. */
static void lay_out(const struct search *search, struct dominated *places)
{
    const struct graph *graph = search->graph;
    struct vertex *vertices = search->vertices;
    for (uint32_t object = 0; object < graph->count; object++) {
        vertices[search->numbers[object]].group = graph->groups[object];
        vertices[search->numbers[object]].retained_bytes = graph->sizes[object];
    }
    /* By number: how many a vertex dominates, and once it is placed, where its next child goes. */
    uint32_t *tallies = memset(search->numbers, 0, search->count * sizeof *tallies);
    for (uint32_t number = search->count - 1; number > 0; number--) {
        vertices[vertices[number].parent].retained_bytes += vertices[number].retained_bytes;
        tallies[vertices[number].parent] += ++tallies[number];
    }
    tallies[0] = 0;
    for (uint32_t number = 1; number < search->count; number++) {
        const struct vertex *vertex = &vertices[number];
        uint32_t place = tallies[vertex->parent];
        uint32_t end = tallies[vertex->parent] += tallies[number];
        places[place] = (struct dominated){vertex->retained_bytes, end, vertex->group};
        tallies[number] = place + 1;
    }
}

bool dominators_find(const struct graph *graph, const uint8_t *verdicts, struct dominators *out)
{
    /* The places take over the memory of the stops, since fresh pages are slow to get. */
    _Static_assert(sizeof(struct dominated) <= sizeof(struct stop), "a place fits in a stop");
    size_t count = (size_t)graph->count + 1;
    struct search search = {graph, 1, .stops = COLUMN(struct stop, count),
                            .numbers = COLUMN(uint32_t, count),
                            .vertices = COLUMN(struct vertex, count)};
    bool fits = search.stops && search.numbers && search.vertices;
    if (fits)
        number_objects(&search, verdicts);
    fits = fits && list_referrers(&search);
    *out = (struct dominators){graph->count, (void *)search.stops};
    if (fits) {
        find_semis(&search);
        find_dominators(&search);
        lay_out(&search, out->places);
    }
    column_destroy(search.first_referrer);
    column_destroy(search.referrers);
    column_destroy(search.vertices);
    column_destroy(search.numbers);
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
