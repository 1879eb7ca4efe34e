/* Verdicts, paths and retained sizes on random graphs, against their definitions. */
#include "decode/heap/dominators.h"
#include "decode/heap/packed.h"
#include "decode/heap/reach.h"
#include "decode/heap/unpack.h"
#include "unit.h"

#include <errno.h>
#include <string.h>

enum { MAX_OBJECTS = 60, GROUPS = 5, ROUNDS = 1500 };

/* Sets of objects are bits. */
struct model {
    unsigned count;
    uint64_t targets[MAX_OBJECTS], sizes[MAX_OBJECTS], roots;
    uint32_t groups[MAX_OBJECTS];
};

static uint64_t bit(uint64_t object)
{
    return UINT64_C(1) << object;
}

/* Runs of neighbours, some of which share their 512 bytes with a run that came long before. */
static uint64_t address_of(uint64_t object)
{
    return 0x10000 + object / 5 * 7 % 13 * 200 + object % 5 * 40 + object / 50 * 0x100000;
}

static void write_random(uint64_t *seed, bool by_address, struct model *model,
                         struct graph_writer *writer)
{
    *model = (struct model){.count = 1 + (unsigned)(random_next(seed) % MAX_OBJECTS)};
    uint64_t most_edges = 2 + random_next(seed) % 4;
    uint64_t reach = 2 + random_next(seed) % model->count;
    for (unsigned object = 0; object < model->count; object++) {
        /* Some on each side of the limit of the graph's column. */
        model->sizes[object] = random_next(seed) % 1000 + (object % 4 ? 0 : GRAPH_LARGE_SIZE - 500);
        model->groups[object] = (uint32_t)(random_next(seed) % GROUPS);
        graph_put_object(writer, address_of(object), model->sizes[object], model->groups[object]);
        for (uint64_t edges = random_next(seed) % most_edges; edges > 0; edges--) {
            uint64_t target =
                (object + model->count * 61 + random_next(seed) % reach - reach / 3) % model->count;
            model->targets[object] |= bit(target);
            if (by_address)
                graph_put_reference_to_address(writer, address_of(target));
            else
                graph_put_reference_to_index(writer, (uint32_t)target);
        }
        if (by_address && object % 7 == 0)
            graph_put_reference_to_address(writer, 8);
    }
    graph_put_holder(writer, ROOT_STATIC, "roots", 5);
    for (uint64_t roots = random_next(seed) % 4; roots > 0; roots--) {
        uint64_t target = random_next(seed) % model->count;
        model->roots |= bit(target);
        graph_put_root(writer, by_address ? address_of(target) : target, 0);
    }
    assert_true(graph_writer_finish(writer));
}

static struct packed_graph packed_from(const struct graph_writer *writer, bool by_address)
{
    return (struct packed_graph){
        writer->packed.items,    writer->packed.count, writer->objects, writer->references, GROUPS,
        .by_address = by_address};
}

static uint64_t step_from(const struct model *model, uint64_t set)
{
    uint64_t next = set;
    for (unsigned object = 0; object < model->count; object++)
        next |= set & bit(object) ? model->targets[object] : 0;
    return next;
}

static uint64_t reached(const struct model *model, uint64_t from, uint64_t without)
{
    uint64_t set = from & ~without;
    for (uint64_t next; (next = step_from(model, set) & ~without) != set;)
        set = next;
    return set;
}

/* Returns the directly lost. Which of a ring's members those are is a matter of order. */
static uint64_t check_verdicts(const struct model *model, const uint8_t *verdicts)
{
    uint64_t reachable = reached(model, model->roots, 0);
    uint64_t direct = 0;
    for (unsigned object = 0; object < model->count; object++) {
        assert_int_equal(verdicts[object] == VERDICT_REACHABLE, (reachable & bit(object)) != 0);
        if (verdicts[object] != VERDICT_DIRECT)
            continue;
        direct |= bit(object);
        for (unsigned other = 0; other < model->count; other++) {
            if (model->targets[other] & bit(object))
                assert_true(reached(model, bit(object), 0) & bit(other));
        }
    }
    assert_int_equal(reachable | reached(model, direct, 0), bit(model->count) - 1);
    return direct;
}

static void check_retained(const struct model *model, struct graph *graph)
{
    uint8_t *verdicts = reach_verdicts(graph);
    uint64_t reachable = reached(model, model->roots, 0);
    uint64_t direct = check_verdicts(model, verdicts);
    uint64_t retained[GROUPS] = {0};
    for (unsigned object = 0; object < model->count; object++)
        retained[model->groups[object]] |= ~(reached(model, model->roots, bit(object)) |
                                             reached(model, direct, reachable | bit(object)));
    struct dominators dominators;
    uint64_t bytes[GROUPS] = {0};
    uint8_t *found;
    assert_true(dominators_search(graph, &dominators, &found));
    assert_true(dominators_finish(&dominators, graph));
    if (reachable == bit(model->count) - 1)
        assert_null(found);
    else
        assert_memory_equal(found, verdicts, model->count);
    assert_true(dominators_sum(&dominators, (uint32_t[GROUPS]){0, 1, 2, 3, 3}, GROUPS, bytes));
    retained[3] |= retained[4];
    retained[4] = 0;
    for (unsigned group = 0; group < GROUPS; group++) {
        uint64_t expected = 0;
        for (unsigned object = 0; object < model->count; object++)
            expected += retained[group] & bit(object) ? model->sizes[object] : 0;
        assert_int_equal(bytes[group], expected);
    }
    dominators_deinit(&dominators);
    column_destroy(verdicts);
    column_destroy(found);
}

static void check_paths(const struct model *model, const struct graph *graph)
{
    struct paths paths;
    assert_true(paths_find(graph, &paths));
    uint64_t reachable = reached(model, model->roots, 0);
    for (uint32_t object = 0; object < model->count; object++) {
        assert_int_equal(paths.roots[object] != 0, (reachable & bit(object)) != 0);
        uint32_t at = object;
        for (uint64_t near = model->roots; paths.roots[object] && !(near & bit(object));
             near = step_from(model, near), at = paths.previous[at])
            assert_true(model->targets[paths.previous[at]] & bit(at));
        assert_true(!paths.roots[object] || paths.previous[at] == GRAPH_NONE);
    }
    paths_deinit(&paths);
}

TEST(results_equal_brute_force)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct model model;
        struct graph_writer writer = {0};
        write_random(&seed, round % 2, &model, &writer);
        struct packed_graph packed = packed_from(&writer, round % 2);
        struct graph graph;
        assert_int_equal(graph_unpack(&packed, &graph), 0);
        check_paths(&model, &graph);
        check_retained(&model, &graph);
        graph_deinit(&graph);
        graph_writer_deinit(&writer);
    }
}

TEST(a_damaged_graph_is_refused_or_harmless)
{
    uint64_t seed = 2;
    unsigned refused = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct model model;
        struct graph_writer writer = {0};
        write_random(&seed, round % 2, &model, &writer);
        *ARRAY_AT(&writer.packed, uint8_t, random_next(&seed) % writer.packed.count) ^=
            (uint8_t)bit(round % 8);
        struct packed_graph packed = packed_from(&writer, round % 2);
        struct graph graph;
        int rc = graph_unpack(&packed, &graph);
        refused += rc == -EIO;
        for (uint32_t object = 0; rc == 0 && object < graph.count; object++) {
            assert_true(graph_group(&graph, object) < GROUPS);
            GRAPH_EACH_EDGE (&graph, object, edge)
                assert_true(*edge < graph.count);
        }
        graph_deinit(&graph);
        graph_writer_deinit(&writer);
    }
    assert_true(refused > 0);
}

/* Deep enough to overflow a recursive search, and with the table that makes Semi-NCA quadratic. */
TEST(a_long_list_that_ends_in_a_shared_table)
{
    enum { LENGTH = 300000 };
    struct graph_writer writer = {0};
    for (uint32_t object = 0; object < 2 * LENGTH; object++) {
        graph_put_object(&writer, object, 1, object >= LENGTH);
        for (uint32_t target = object + 1;
             object < LENGTH && target < (object == LENGTH - 1 ? 2 * LENGTH : object + 2); target++)
            graph_put_reference_to_index(&writer, target);
    }
    graph_put_holder(&writer, ROOT_STACK, NULL, 0);
    graph_put_root(&writer, 0, 0);
    for (uint32_t object = LENGTH + 1; object < 2 * LENGTH; object++)
        graph_put_root(&writer, object, 0);
    assert_true(graph_writer_finish(&writer));

    struct packed_graph packed = packed_from(&writer, false);
    struct graph graph;
    assert_int_equal(graph_unpack(&packed, &graph), 0);
    struct dominators dominators;
    uint64_t bytes[2] = {0};
    uint8_t *verdicts;
    assert_true(dominators_search(&graph, &dominators, &verdicts));
    assert_null(verdicts);
    assert_true(dominators_finish(&dominators, &graph));
    assert_true(dominators_sum(&dominators, (uint32_t[]){0, 1}, 2, bytes));
    assert_int_equal(bytes[0], LENGTH + 1);
    assert_int_equal(bytes[1], LENGTH);
    dominators_deinit(&dominators);
    graph_deinit(&graph);
    graph_writer_deinit(&writer);
}

TEST(groups_and_sizes_of_any_width_come_back)
{
    static const uint64_t values[] = {0, 1, UINT16_MAX - 1, UINT16_MAX, UINT16_MAX + 1, 5000000};
    struct graph_writer writer = {0};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        graph_put_object(&writer, i << 44, values[i] * values[i] + (i == 1 ? UINT16_MAX - 1 : 0),
                         (uint32_t)values[i]);
    assert_true(graph_writer_finish(&writer));
    struct packed_graph packed = packed_from(&writer, false);
    packed.groups = 5000001;
    struct graph graph;
    assert_int_equal(graph_unpack(&packed, &graph), 0);
    for (uint32_t i = 0; i < ARRAY_SIZE(values); i++) {
        assert_int_equal(graph_group(&graph, i), values[i]);
        assert_int_equal(graph_size(&graph, i), i == 1 ? UINT16_MAX : values[i] * values[i]);
    }
    graph_deinit(&graph);
    graph_writer_deinit(&writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_equal_brute_force),
                                       cmocka_unit_test(groups_and_sizes_of_any_width_come_back),
                                       cmocka_unit_test(a_damaged_graph_is_refused_or_harmless),
                                       cmocka_unit_test(a_long_list_that_ends_in_a_shared_table)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
