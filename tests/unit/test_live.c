#include "decode/profile/memory/live.h"
#include "unit.h"

#include <string.h>

enum { SLOTS = 20000 };

static void change(struct live *live, uint64_t *sizes, uint64_t *seed)
{
    for (int step = 0; step < 200000; step++) {
        uint64_t slot = random_next(seed) % SLOTS;
        uint64_t address = 0x7f0000000000 + slot * 24;
        struct live_block old = {0};
        uint64_t size = random_next(seed) % 2 ? 1 + random_next(seed) % 5000 : 0;
        if (size)
            assert_true(live_add(live, address, (struct live_block){size, 1}, &old));
        else
            old = live_remove(live, address);
        assert_int_equal(old.site ? old.size : 0, sizes[slot]);
        sizes[slot] = size;
    }
}

TEST(a_shared_table_and_its_copy_change_apart)
{
    static uint64_t sizes[2][SLOTS];
    static struct live tables[2];
    uint64_t seed = 2;
    change(&tables[0], sizes[0], &seed);
    assert_true(live_share(&tables[0], &tables[1]));
    memcpy(sizes[1], sizes[0], sizeof sizes[0]);
    for (int round = 0; round < 4; round++)
        change(&tables[round % 2], sizes[round % 2], &seed);
    live_deinit(&tables[0]);
    live_deinit(&tables[1]);
}

static void count_block(void *count, uint64_t address, struct live_block block)
{
    assert_int_equal(block.size, address % 1000);
    ++*(size_t *)count;
}

/* Some strides crowd a few buckets, and a stride of 1 fills the region. */
TEST(blocks_are_found_at_any_stride)
{
    static struct live live;
    for (uint64_t stride = 1; stride < 7000; stride += 1 + stride / 50) {
        struct live_block old;
        size_t count = 0;
        for (uint64_t address = 0; address < 1 << 16; address += stride)
            assert_true(live_add(&live, address, (struct live_block){address % 1000, 1}, &old));
        live_each(&live, count_block, &count);
        assert_int_equal(count, 0xffff / stride + 1);
        for (uint64_t address = 0; address < 1 << 16; address += stride) {
            assert_int_equal(live_get(&live, address).size, address % 1000);
            assert_int_equal(live_remove(&live, address).site, 1);
            assert_int_equal(live_remove(&live, address).site, 0);
        }
        assert_true(live_is_empty_near(&live, 0));
        live_deinit(&live);
    }
}

TEST(huge_blocks_keep_their_sizes)
{
    static struct live live;
    struct live_block old;
    assert_true(live_add(&live, 0x1010, (struct live_block){UINT64_C(5) << 32, 9}, &old));
    assert_true(live_add(&live, 0x1011, (struct live_block){UINT64_C(6) << 32, 9}, &old));
    assert_int_equal(live_get(&live, 0x1011).size, UINT64_C(6) << 32);
    assert_int_equal(live_remove(&live, 0x1010).size, UINT64_C(5) << 32);
    live_deinit(&live);
}

TEST(a_dense_region_does_not_make_all_later_ones_large)
{
    enum { DENSE_BLOCKS = 4096, REGIONS = 2000 };
    static struct live live;
    struct live_block old;
    for (uint64_t i = 0; i < DENSE_BLOCKS; i++)
        assert_true(live_add(&live, 16 * i, (struct live_block){16, 1}, &old));
    for (uint64_t region = 1; region < REGIONS; region++)
        assert_true(live_add(&live, region << 16, (struct live_block){16, 1}, &old));
    size_t large = 0;
    LIVE_EACH_REGION (&live, entry)
        large += entry->value && ((const struct live_region *)entry->value)->bucket_count > 1;
    assert_in_range(large, 1, 2);
    live_deinit(&live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_table_and_its_copy_change_apart),
        cmocka_unit_test(blocks_are_found_at_any_stride),
        cmocka_unit_test(huge_blocks_keep_their_sizes),
        cmocka_unit_test(a_dense_region_does_not_make_all_later_ones_large)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
