/*
 * Georgiadis's Semi-NCA, without recursion. Its plain climb of the dominator tree is quadratic on a
 * long list that ends in a shared table, so this one jumps.
 */
#include "decode/heap/dominators.h"

#include "decode/heap/reach.h"

#include <stdlib.h>
#include <string.h>

enum { AHEAD = 16 };

/* One member for each phase. */
union dominators_vertex {
    struct {
        uint32_t ancestor, least_semi; /* the least on the way up to `ancestor` */
    };
    struct {
        uint32_t depth, jump; /* in the dominator tree */
    };
    uint64_t retained_bytes;
};

struct dominators_reference {
    uint32_t from;
    uint32_t to; /* an object until the search has followed it */
};

/* What is lost keeps nothing alive that the program can reach, so `first_lost` drops those. */
ALWAYS_INLINE void note_other(struct dominators *tree, uint32_t from, uint32_t to,
                              uint32_t first_lost)
{
    if (to != from && to >= first_lost)
        *--tree->others = (struct dominators_reference){from, to};
}

/*
 * Takes an object's last reference first, as copying collectors do, so their heaps are in order.
 * The references still to follow are a stack at the start of the column.
 */
static void search_from(const struct graph *graph, struct dominators *tree, uint32_t root,
                        uint32_t first_lost)
{
    uint32_t *numbers = tree->numbers;
    uint32_t count = tree->count;
    struct dominators_reference *stack = tree->references;
    struct dominators_reference *top = stack;
    for (*top++ = (struct dominators_reference){0, root}; top > stack;) {
        struct dominators_reference next = *--top;
        if (numbers[next.to]) {
            note_other(tree, next.from, numbers[next.to], first_lost);
            if (top - stack > AHEAD) {
                __builtin_prefetch(&numbers[top[-AHEAD].to]);
                __builtin_prefetch(&graph->nodes[top[-AHEAD].to]);
            }
            continue;
        }
        numbers[next.to] = count;
        tree->parents[count] = next.from;
        struct graph_edges edges = graph_edges(graph, next.to);
        /* The next step's cache misses overlap with those of the loop below. */
        if (edges.first < edges.end) {
            __builtin_prefetch(&graph->nodes[edges.first[0]]);
            __builtin_prefetch(&graph->nodes[edges.end[-1]]);
            __builtin_prefetch(&numbers[edges.end[-1]]);
        }
        for (const uint32_t *edge = edges.first; edge < edges.end; edge++) {
            if (edges.end - edge > AHEAD)
                __builtin_prefetch(&numbers[edge[AHEAD]]);
            if (numbers[*edge])
                note_other(tree, count, numbers[*edge], first_lost);
            else
                *top++ = (struct dominators_reference){count, *edge};
        }
        count++;
    }
    tree->count = count;
}

static bool search_lost(const struct graph *graph, struct dominators *tree, uint8_t **out)
{
    uint8_t *verdicts = *out = COLUMN(uint8_t, graph->count);
    for (uint32_t object = 0; verdicts && object < graph->count; object++)
        verdicts[object] = tree->numbers[object] ? VERDICT_REACHABLE : VERDICT_NONE;
    if (!verdicts || !reach_judge_lost(graph, verdicts))
        return false;
    uint32_t first_lost = tree->count;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (verdicts[object] == VERDICT_DIRECT)
            search_from(graph, tree, object, first_lost);
    }
    return true;
}

bool dominators_search(const struct graph *graph, struct dominators *out, uint8_t **verdicts)
{
    size_t count = (size_t)graph->count + 1;
    size_t references = graph->edge_count + graph->roots.count + count;
    *out = (struct dominators){1, COLUMN(uint32_t, count), COLUMN(uint32_t, count),
                               .references = COLUMN(struct dominators_reference, references)};
    *verdicts = NULL;
    if (!out->numbers || !out->parents || !out->references)
        return false;
    out->others = out->end = out->references + references;
    ARRAY_EACH (&graph->roots, const struct graph_root, root)
        search_from(graph, out, root->object, 0);
    return out->count == count || search_lost(graph, out, verdicts);
}

/*
 * Lists those that refer to each vertex from outside the search's tree. `first` says where each
 * vertex's list starts. NULL when out of memory.
 */
static uint32_t *list_referrers(const struct dominators *tree, uint32_t *first)
{
    uint32_t *referrers = COLUMN(uint32_t, (size_t)(tree->end - tree->others));
    if (!referrers)
        return NULL;
    for (const struct dominators_reference *other = tree->others; other < tree->end; other++)
        first[other->to]++;
    for (uint32_t number = 1; number <= tree->count; number++)
        first[number] += first[number - 1];
    for (const struct dominators_reference *other = tree->others; other < tree->end; other++)
        referrers[--first[other->to]] = other->from;
    return referrers;
}

/* The least semi of `number` and of the vertices above it that come after `limit`. */
ALWAYS_INLINE uint32_t evaluate(union dominators_vertex *vertices, uint32_t number, uint32_t limit)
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
        const union dominators_vertex *above = &vertices[number];
        union dominators_vertex *vertex = &vertices[number = below];
        below = vertex->ancestor;
        vertex->ancestor = above->ancestor;
        if (above->least_semi < vertex->least_semi)
            vertex->least_semi = above->least_semi;
    }
    return vertices[number].least_semi;
}

/* Takes each of the next few evaluations a step up its path, so that their cache misses overlap. */
ALWAYS_INLINE void climb_ahead(const union dominators_vertex *vertices, const uint32_t *referrers,
                               uint32_t climbers[AHEAD], uint32_t next, uint32_t limit)
{
    for (uint32_t i = next % 2; i < AHEAD; i += 2) {
        if (climbers[i] > limit)
            __builtin_prefetch(&vertices[climbers[i] = vertices[climbers[i]].ancestor]);
    }
    climbers[next % AHEAD] = next >= AHEAD ? referrers[next - AHEAD] : 0;
    __builtin_prefetch(&vertices[climbers[next % AHEAD]]);
}

/* `semis` comes as the `first` of list_referrers, and each entry is replaced once it is read. */
static void find_semis(const struct dominators *tree, const uint32_t *referrers, uint32_t *semis)
{
    union dominators_vertex *vertices = tree->vertices;
    uint32_t climbers[AHEAD] = {0};
    uint32_t end = semis[tree->count];
    for (uint32_t number = tree->count - 1; number > 0; number--) {
        uint32_t first = semis[number];
        uint32_t least = tree->parents[number];
        for (uint32_t i = end; least && i-- > first;) {
            climb_ahead(vertices, referrers, climbers, i, number);
            uint32_t referrer = referrers[i];
            uint32_t semi = referrer < number ? referrer : evaluate(vertices, referrer, number);
            least = MIN(semi, least);
        }
        end = first;
        vertices[number].ancestor = tree->parents[number];
        vertices[number].least_semi = semis[number] = least;
    }
}

/*
 * A vertex hangs from the nearest of its parent's dominators that does not come after its semi.
 * Jumps have skew-binary lengths, as in Myers's random-access stack, so a climb is logarithmic.
 */
static void find_dominators(const struct dominators *tree, const uint32_t *semis)
{
    union dominators_vertex *vertices = tree->vertices;
    for (uint32_t number = 1; number < tree->count; number++) {
        uint32_t parent = tree->parents[number];
        while (parent > semis[number])
            parent = vertices[parent].jump > semis[number] ? vertices[parent].jump
                                                           : tree->parents[parent];
        const union dominators_vertex *above = &vertices[parent];
        const union dominators_vertex *far = &vertices[above->jump];
        bool doubles = above->depth - far->depth == far->depth - vertices[far->jump].depth;
        tree->parents[number] = parent;
        vertices[number].jump = doubles ? far->jump : parent;
        vertices[number].depth = above->depth + 1;
    }
}

/* A dominator's number is below those of what it dominates, so plain loops do for a traversal. */
static void lay_out(struct dominators *tree, const struct graph *graph)
{
    union dominators_vertex *vertices = tree->vertices;
    uint32_t *parents = tree->parents;
    for (uint32_t object = 0; object < graph->count; object++) {
        tree->groups[tree->numbers[object]] = graph_group(graph, object);
        vertices[tree->numbers[object]].retained_bytes = graph_size(graph, object);
    }
    /* By number: how many a vertex dominates, and once it is placed, where its next child goes. */
    uint32_t *tallies = tree->ends = memset(tree->numbers, 0, tree->count * sizeof *tallies);
    tree->numbers = NULL;
    for (uint32_t number = tree->count - 1; number > 0; number--) {
        vertices[parents[number]].retained_bytes += vertices[number].retained_bytes;
        tallies[parents[number]] += ++tallies[number];
    }
    tallies[0] = 0;
    /* Each vertex's parent is replaced by its place. */
    for (uint32_t number = 1; number < tree->count; number++) {
        uint32_t place = tallies[parents[number]];
        tallies[parents[number]] += tallies[number];
        tallies[number] = place + 1;
        parents[number] = place;
    }
}

bool dominators_finish(struct dominators *tree, struct graph *graph)
{
    /* The groups take over this column afterwards. */
    uint32_t *semis = tree->groups = COLUMN(uint32_t, (size_t)tree->count + 1);
    /* Without other references, as in a list or a tree, the search has found the dominators. */
    bool is_forest = tree->others == tree->end;
    uint32_t *referrers = semis && !is_forest ? list_referrers(tree, semis) : NULL;
    column_destroy(tree->references);
    tree->references = NULL;
    bool fits = semis && (is_forest || referrers) &&
                (tree->vertices = COLUMN(union dominators_vertex, tree->count));
    if (fits && !is_forest) {
        find_semis(tree, referrers, semis);
        find_dominators(tree, semis);
    }
    column_destroy(referrers);
    if (fits)
        lay_out(tree, graph);
    graph_deinit(graph);
    if (!fits || !(tree->preorder = COLUMN(uint32_t, tree->count)))
        return false;
    for (uint32_t number = 1; number < tree->count; number++)
        tree->preorder[tree->parents[number]] = number;
    return true;
}

void dominators_deinit(struct dominators *tree)
{
    column_destroy(tree->numbers);
    column_destroy(tree->parents);
    column_destroy(tree->references);
    column_destroy(tree->vertices);
    column_destroy(tree->groups);
    column_destroy(tree->ends);
    column_destroy(tree->preorder);
}

bool dominators_sum(const struct dominators *tree, const uint32_t *sets, size_t group_count,
                    uint64_t *bytes)
{
    uint32_t *counted_until = calloc(group_count + 1, sizeof *counted_until);
    for (uint32_t place = 0; counted_until && place < tree->count - 1; place++) {
        uint32_t number = tree->preorder[place];
        uint32_t set = sets[tree->groups[number]];
        if (place >= counted_until[set]) {
            bytes[set] += tree->vertices[number].retained_bytes;
            counted_until[set] = tree->ends[number];
        }
    }
    bool done = counted_until;
    free(counted_until);
    return done;
}
