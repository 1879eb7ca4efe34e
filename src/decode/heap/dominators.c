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
            uint32_t ancestor, least_semi; /* the least on the way up to `ancestor` */
        };
        struct {
            uint32_t depth, jump; /* in the dominator tree */
        };
        uint64_t retained_bytes;
    };
};

struct reference {
    uint32_t from;
    uint32_t to; /* an object until the search has followed it */
};

struct search {
    const struct graph *graph;
    uint32_t count;      /* numbers given out */
    uint32_t first_lost; /* the first number of an unreachable object, once there is one */
    struct stop *stops;  /* by object, and one more */
    struct vertex *vertices;
    /* One column: from its start those still to follow, from its end those outside the tree. */
    struct reference *stack, *others, *end;
    /* For each vertex, those that refer to it from outside the search's tree. */
    uint32_t *first_referrer, *referrers;
};

/* Takes an object's last reference first, as copying collectors do, so their heaps are in order. */
static void search_from(struct search *search, uint32_t root)
{
    struct stop *stops = search->stops;
    const uint32_t *edges = search->graph->edges;
    uint32_t count = search->count;
    struct reference *top = search->stack;
    for (*top++ = (struct reference){0, root}; top > search->stack;) {
        struct reference next = *--top;
        struct stop *stop = &stops[next.to];
        if (stop->number) {
            /* What is lost keeps nothing alive that the program can reach. */
            if (stop->number != next.from && stop->number >= search->first_lost)
                *--search->others = (struct reference){next.from, stop->number};
            if (top - search->stack > AHEAD)
                __builtin_prefetch(&stops[top[-AHEAD].to]);
            continue;
        }
        /* The next step's cache miss overlaps with that of this object's edges. */
        __builtin_prefetch(&stops[stop->targets[0]]);
        __builtin_prefetch(&stops[stop->targets[1]]);
        search->vertices[count] = (struct vertex){next.from, .semi = next.from};
        for (uint32_t edge = stop->first_edge, end = stop[1].first_edge; edge < end; edge++)
            *top++ = (struct reference){count, edges[edge]};
        stop->number = count++;
    }
    search->count = count;
}

static void number_reachable(struct search *search)
{
    const struct graph *graph = search->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t first = graph->first_edge[object];
        uint32_t last = graph->first_edge[object + 1] - (graph->first_edge[object + 1] > first);
        search->stops[object] =
            (struct stop){0, first, {graph->edges[last], graph->edges[last - (last > first)]}};
    }
    search->stops[graph->count].first_edge = graph->first_edge[graph->count];
    ARRAY_EACH (&graph->roots, const struct graph_root, root)
        search_from(search, root->object);
}

static bool number_lost(struct search *search, uint8_t **out)
{
    const struct graph *graph = search->graph;
    if (search->count > graph->count)
        return true;
    uint8_t *verdicts = *out = COLUMN(uint8_t, graph->count);
    for (uint32_t object = 0; verdicts && object < graph->count; object++)
        verdicts[object] = search->stops[object].number ? VERDICT_REACHABLE : VERDICT_NONE;
    if (!verdicts || !reach_judge_lost(graph, verdicts))
        return false;
    search->first_lost = search->count;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (verdicts[object] == VERDICT_DIRECT)
            search_from(search, object);
    }
    return true;
}

static bool list_referrers(struct search *search)
{
    uint32_t *first = search->first_referrer = COLUMN(uint32_t, (size_t)search->count + 1);
    search->referrers = COLUMN(uint32_t, (size_t)(search->end - search->others));
    if (!first || !search->referrers)
        return false;
    for (const struct reference *other = search->others; other < search->end; other++)
        first[other->to]++;
    for (uint32_t number = 1; number <= search->count; number++)
        first[number] += first[number - 1];
    for (const struct reference *other = search->others; other < search->end; other++)
        search->referrers[--first[other->to]] = other->from;
    return true;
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
            uint32_t referrer = search->referrers[i];
            uint32_t semi = referrer < number ? referrer : evaluate(vertices, referrer, number);
            vertex->semi = MIN(semi, vertex->semi);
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
        struct vertex *vertex = &vertices[search->stops[object].number];
        vertex->group = graph->groups[object];
        vertex->retained_bytes = graph->sizes[object];
    }
    /* By number: how many a vertex dominates, and once it is placed, where its next child goes. */
    uint32_t *tallies = memset(search->first_referrer, 0, search->count * sizeof *tallies);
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

bool dominators_find(const struct graph *graph, struct dominators *out)
{
    /* The places take over the memory of the stops, since fresh pages are slow to get. */
    _Static_assert(sizeof(struct dominated) <= sizeof(struct stop), "a place fits in a stop");
    size_t count = (size_t)graph->count + 1;
    size_t references = graph->first_edge[graph->count] + graph->roots.count + count;
    struct search search = {graph, 1, .stops = COLUMN(struct stop, count),
                            .vertices = COLUMN(struct vertex, count),
                            .stack = COLUMN(struct reference, references)};
    bool fits = search.stops && search.vertices && search.stack;
    if (fits) {
        search.others = search.end = search.stack + references;
        number_reachable(&search);
    }
    *out = (struct dominators){graph->count, .places = (void *)search.stops};
    fits = fits && number_lost(&search, &out->verdicts) && list_referrers(&search);
    column_destroy(search.stack);
    if (fits) {
        find_semis(&search);
        find_dominators(&search);
        lay_out(&search, out->places);
    }
    column_destroy(search.first_referrer);
    column_destroy(search.referrers);
    column_destroy(search.vertices);
    return fits;
}

void dominators_deinit(struct dominators *dominators)
{
    column_destroy(dominators->places);
    column_destroy(dominators->verdicts);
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
