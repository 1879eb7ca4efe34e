#include "decode/profile/managed/move_order.h"

#include "common/macros.h"
#include "common/map.h"

enum { BATCH = 32, MAX_LINKS = 8 * BATCH, IMPOSSIBLE = 4 * MAX_LINKS };

/* Two moves that share an address, and so belong to different collections. */
struct link {
    size_t index[2];
    unsigned cost_if_first[2]; /* how unlikely it is that this one came before the other */
};

struct links {
    struct link items[MAX_LINKS];
    size_t count;
};

/* The deferred moves are the rest of the first collection, the second, and then the worker's. */
struct split {
    size_t second, worker;
};

static const struct move *move_at(const struct move_order *order, size_t index)
{
    return ARRAY_AT(&order->moves, const struct move, index);
}

/* Either an object moves twice, by way of a free address, or another takes the place of one. */
static unsigned cost_of(const struct move *first, const struct move *second, struct move_sink sink)
{
    if (first->to != second->from)
        return 1;
    return sink.is_occupied(sink.context, first->to) ? 2 : 0;
}

static void add_link(const struct move_order *order, struct move_sink sink, struct links *links,
                     size_t a, size_t b)
{
    if (a != b && links->count < MAX_LINKS)
        links->items[links->count++] =
            (struct link){{a, b},
                          {cost_of(move_at(order, a), move_at(order, b), sink),
                           cost_of(move_at(order, b), move_at(order, a), sink)}};
}

/* Only the first batch, and the first after the second collection's end, can be mixed. */
static void find_links(const struct move_order *order, struct move_sink sink, struct links *links)
{
    struct map in_doubt = {0}; /* by address: the index, plus one */
    const size_t starts[] = {0, order->count_at_end};
    for (size_t batch = 0; batch < ARRAY_SIZE(starts); batch++) {
        for (size_t i = starts[batch]; i < MIN(starts[batch] + BATCH, order->moves.count); i++) {
            map_put(&in_doubt, move_at(order, i)->from, i + 1);
            map_put(&in_doubt, move_at(order, i)->to, i + 1);
        }
    }
    for (size_t i = 0; i < order->moves.count; i++) {
        const uint64_t others[] = {map_get(&in_doubt, move_at(order, i)->from),
                                   map_get(&in_doubt, move_at(order, i)->to)};
        for (size_t end = 0; end < ARRAY_SIZE(others); end++) {
            if (others[end])
                add_link(order, sink, links, i, others[end] - 1);
        }
    }
    map_deinit(&in_doubt);
}

static unsigned cost_of_split(const struct links *links, struct split split)
{
    unsigned cost = 0;
    for (const struct link *link = links->items; link < links->items + links->count; link++) {
        bool is_second[2];
        for (size_t i = 0; i < ARRAY_SIZE(is_second); i++)
            is_second[i] = link->index[i] >= split.second && link->index[i] < split.worker;
        cost += is_second[0] == is_second[1] ? IMPOSSIBLE : link->cost_if_first[is_second[0]];
    }
    return cost;
}

/* Nothing marks the two borders, so each pair of places is tried against the links. */
static struct split find_split(const struct move_order *order, struct move_sink sink)
{
    struct links links = {.count = 0};
    find_links(order, sink, &links);
    struct split best = {0};
    unsigned least = UINT32_MAX;
    size_t last = MIN(order->count_at_end + BATCH, order->moves.count);
    for (size_t worker = order->count_at_end; worker <= last; worker++) {
        for (size_t second = 0; second <= MIN(worker, (size_t)BATCH); second++) {
            unsigned cost = cost_of_split(&links, (struct split){second, worker});
            if (cost < least) {
                least = cost;
                best = (struct split){second, worker};
            }
        }
    }
    return best;
}

bool move_order_defer(struct move_order *order, struct move move)
{
    return array_append(&order->moves, sizeof move, &move, 1);
}

void move_order_flush(struct move_order *order, struct move_sink sink)
{
    size_t count = order->moves.count;
    size_t worker = count ? find_split(order, sink).worker : 0;
    for (size_t i = 0; i < count; i++)
        sink.apply(sink.context, move_at(order, (worker + i) % count));
    move_order_deinit(order);
}

void move_order_follow(struct move_order *order, uint64_t phase, struct move_sink sink)
{
    if (phase == GC_START) {
        order->has_started = true;
        order->defers = order->has_ended_concurrent;
    } else if (phase == GC_END) {
        order->has_ended_concurrent |= !order->has_started;
        order->count_at_end = order->moves.count;
    } else if (phase == GC_STOPPING || phase == GC_RESTARTING || phase == GC_RESTARTED) {
        move_order_flush(order, sink);
    }
}

void move_order_deinit(struct move_order *order)
{
    array_deinit(&order->moves);
    *order = (struct move_order){0};
}
