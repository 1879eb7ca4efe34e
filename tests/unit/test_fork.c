/* Families of forked profiles, on made-up events. */
#include "decode/profile/fork/sharing.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "unit.h"

#include <stdio.h>

enum { PROCESSES = 12, BLOCKS = 6000, STEPS = 150, MODULE_KEY_USED = 77 };

/* `whole` gets the same events as `shared`, but has had its own copy of all rows from the start. */
struct member {
    struct profile *shared, *whole;
    uint64_t time, stack_count;
    struct {
        uint64_t size, offset; /* the offset of its stack's innermost location */
    } blocks[BLOCKS];
    uint64_t offsets[BLOCKS * STEPS / 10]; /* by the stack's id in events */
};

static void put(struct member *member, struct event event)
{
    event.time = member->time;
    profile_apply(member->shared, &event, 1);
    profile_apply(member->whole, &event, 1);
}

static void begin(struct member *member)
{
    member->time = member->stack_count = 0;
    put(member, (struct event){.kind = EVENT_PROCESS,
                               .field[PROCESS_FLAGS] = PROCESS_MARKS_STACKS,
                               .text = "a",
                               .text_size = 1});
    put(member, (struct event){.kind = EVENT_MODULE, .field[MODULE_KEY] = MODULE_KEY_USED});
}

static void add_stack(struct member *member, uint64_t offset)
{
    member->offsets[++member->stack_count] = offset;
    put(member, (struct event){.kind = EVENT_LOCATION, .field = {1, offset}});
    put(member,
        (struct event){
            .kind = EVENT_STACK,
            .field = {[STACK_CALLER_DISTANCE] = 1, [STACK_LOCATION] = member->stack_count}});
}

static void change_heap(struct member *member, uint64_t *seed, uint64_t count)
{
    while (count--) {
        uint64_t slot = random_next(seed) % BLOCKS;
        uint64_t size = member->blocks[slot].size ? 0 : random_next(seed) % 5000 + 1;
        if (size && (!member->stack_count || random_next(seed) % 2))
            add_stack(member, random_next(seed) % 100000 + 1);
        uint64_t stack = size ? random_next(seed) % 2 ? member->stack_count
                                                      : random_next(seed) % member->stack_count + 1
                              : 0;
        member->time += random_next(seed) % 100000;
        put(member, (struct event){.kind = size ? EVENT_ALLOC : EVENT_FREE,
                                   .thread = 1,
                                   .field = {[ALLOC_ADDRESS] = (slot + 1) << 13,
                                             [ALLOC_SIZE] = size,
                                             [ALLOC_STACK] = stack}});
        member->blocks[slot].size = size;
        member->blocks[slot].offset = member->offsets[stack];
    }
}

static void assert_same_tables(const struct profile *a, const struct profile *b)
{
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; table->name; table++) {
            const void *first = (char *)a->states[part_index] + table->offset;
            const void *second = (char *)b->states[part_index] + table->offset;
            size_t count = 1;
            if (!(table->flags & TABLE_SINGLE)) {
                count = ((const struct array *)first)->count;
                assert_int_equal(count, ((const struct array *)second)->count);
                first = ((const struct array *)first)->items;
                second = ((const struct array *)second)->items;
            }
            if (count && memcmp(first, second, count * table->row_size) != 0)
                fail_msg("the tables '%s' differ", table->name);
        }
    }
}

/* Each live byte is weighed by where it was allocated. */
static void assert_holds_blocks(const struct profile *profile, const struct member *member)
{
    uint64_t sum = 0;
    for (size_t slot = 0; slot < BLOCKS; slot++)
        sum += member->blocks[slot].size * member->blocks[slot].offset;
    uint64_t peak_bytes = 0;
    const struct allocs *allocs = profile->allocs;
    for (size_t id = 1; id < allocs->sites.count; id++) {
        struct site_row site = site_peak(allocs, *ARRAY_AT(&allocs->sites, struct site_row, id));
        uint64_t stack = ARRAY_AT(&allocs->site_keys, struct site_key, id)->stack;
        uint64_t at = ARRAY_AT(&profile->stacks->stacks, struct stack_row, stack - 1)->location;
        sum -= site.live_bytes *
               ARRAY_AT(&profile->stacks->locations, struct location_row, at - 1)->offset;
        peak_bytes += site.peak_bytes;
    }
    assert_int_equal(sum, 0);
    assert_int_equal(peak_bytes, allocs->totals.peak_bytes);
}

static void check(struct member *member)
{
    struct profile *copy = profile_copy(member->shared);
    assert_same_tables(copy, member->whole);
    assert_holds_blocks(copy, member);
    profile_destroy(copy);
}

static void end(struct member *member)
{
    if (member->shared)
        check(member);
    profile_destroy(member->shared);
    profile_destroy(member->whole);
    member->shared = member->whole = NULL;
}

TEST(sharing_changes_no_figure_in_any_generation)
{
    static struct member family[PROCESSES];
    for (uint64_t seed = 1, round = 0; round < 3; round++) {
        memset(family[0].blocks, 0, sizeof family[0].blocks);
        family[0].shared = profile_create();
        family[0].whole = profile_create();
        begin(&family[0]);
        for (int step = 0; step < STEPS; step++) {
            struct member *member = &family[random_next(&seed) % PROCESSES];
            struct member *other = &family[random_next(&seed) % (PROCESSES - 1) + 1];
            member = member->shared ? member : &family[0];
            change_heap(member, &seed, random_next(&seed) % 20 ? random_next(&seed) % 30 : BLOCKS);
            if (random_next(&seed) % 15 == 0)
                profile_settle(member->shared);
            if (other == member || random_next(&seed) % 2)
                continue;
            end(other);
            other->shared = profile_fork(member->shared);
            other->whole = profile_fork(member->whole);
            profile_settle(other->whole);
            memcpy(other->blocks, member->blocks, sizeof other->blocks);
            begin(other);
        }
        for (size_t i = 0; i < PROCESSES; i++)
            end(&family[i]);
    }
}

static void name(struct profile *profile, uint64_t offset, uint64_t depth, const char *function)
{
    struct event event = {.kind = EVENT_SYMBOL,
                          .field = {MODULE_KEY_USED, offset, depth},
                          .text = function,
                          .text_size = strlen(function)};
    profile_apply(profile, &event, 1);
}

static void assert_functions(struct profile *profile, const char *expected)
{
    struct profile *copy = profile_copy(profile);
    char text[100] = "";
    ARRAY_EACH (&copy->stacks->symbols, const struct symbol_row, symbol) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s ", texts_get(copy, symbol->function));
    }
    assert_string_equal(text, expected);
    profile_destroy(copy);
}

TEST(children_keep_late_symbols_once_and_whole)
{
    struct profile *parent = profile_create();
    name(parent, 1, 0, "early");
    struct profile *children[] = {profile_fork(parent), profile_fork(parent)};
    profile_destroy(parent);
    name(children[0], 2, 0, "inlined");
    assert_functions(children[1], "early ");
    name(children[1], 2, 0, "inlined");
    name(children[0], 2, 1, "outer");
    name(children[1], 2, 1, "outer");
    for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
        name(children[i], 3, 0, "last");
        assert_functions(children[i], "early inlined outer last ");
        assert_int_equal(children[i]->stacks->symbols.count, 1);
        profile_destroy(children[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sharing_changes_no_figure_in_any_generation),
        cmocka_unit_test(children_keep_late_symbols_once_and_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
