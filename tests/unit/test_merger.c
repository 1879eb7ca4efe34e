/* Random heaps, sent through lanes in random pieces, against a plain model. */
#include "decode/profile/memory/allocs.h"
#include "decode/profile/process.h"
#include "decode/stream/merger.h"
#include "unit.h"

#include <stdlib.h>

enum { LANES = 6, EVENTS = 5000, SLOTS = 300, STACKS = 7 };

struct model {
    uint8_t bytes[LANES][EVENTS * 32];
    size_t sizes[LANES];
    uint64_t live[STACKS], at_peak[STACKS], live_bytes, peak_bytes;
};

static void put(struct model *model, struct codec *codecs, struct event event)
{
    uint8_t *start = model->bytes[event.thread];
    model->sizes[event.thread] =
        (size_t)(codec_put_event(&codecs[event.thread], start + model->sizes[event.thread],
                                 &event) -
                 start);
}

static void simulate(struct model *model, uint64_t *seed)
{
    struct codec codecs[LANES] = {0};
    uint64_t sizes[SLOTS] = {0};
    uint64_t stacks[SLOTS] = {0};
    put(model, codecs, (struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALLOC}});
    for (uint64_t stack = 1; stack < STACKS; stack++)
        put(model, codecs, (struct event){.kind = EVENT_STACK, .field = {stack}});

    for (uint64_t tick = 1; tick <= EVENTS; tick++) {
        uint64_t slot = random_next(seed) % SLOTS;
        struct event event = {tick, (uint32_t)(1 + random_next(seed) % (LANES - 1)),
                              sizes[slot] ? EVENT_FREE : EVENT_ALLOC,
                              .field = {0x10000 + slot * 1008}};
        uint64_t change = -sizes[slot];
        sizes[slot] = 0;
        if (event.kind == EVENT_ALLOC) {
            change = event.field[ALLOC_SIZE] = sizes[slot] = 1 + random_next(seed) % 1000;
            event.field[ALLOC_STACK] = stacks[slot] = random_next(seed) % STACKS;
        }
        put(model, codecs, event);
        model->live[stacks[slot]] += change;
        if ((model->live_bytes += change) > model->peak_bytes) {
            model->peak_bytes = model->live_bytes;
            memcpy(model->at_peak, model->live, sizeof model->live);
        }
    }
}

static void feed(const struct model *model, struct merger *merger, uint64_t *seed)
{
    for (size_t whole = 0; whole < LANES;) {
        uint32_t lane = (uint32_t)(random_next(seed) % LANES);
        size_t have = merger_position(merger, lane);
        size_t from = have - random_next(seed) % (have % 50 + 1);
        size_t size = random_next(seed) % 300;
        size = size < model->sizes[lane] - from ? size : model->sizes[lane] - from;
        assert_true(merger_add(merger, lane, from, model->bytes[lane] + from, size));
        whole += have < model->sizes[lane] && from + size == model->sizes[lane];
    }
    for (uint64_t tick = 0; tick <= EVENTS;) {
        tick += random_next(seed) % 400;
        assert_true(merger_cut(merger, tick, tick));
    }
}

TEST(any_split_and_interleaving_gives_the_models_figures)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        struct model *model = calloc(1, sizeof *model);
        struct profile *profile = profile_create();
        struct merger *merger = merger_create(0, NULL, profile_sink(profile));
        simulate(model, &seed);
        feed(model, merger, &seed);

        const struct allocs *allocs = profile->allocs;
        uint64_t live[STACKS] = {0};
        uint64_t at_peak[STACKS] = {0};
        for (size_t id = 1; id < allocs->sites.count; id++) {
            struct site_row site =
                site_peak(allocs, *ARRAY_AT(&allocs->sites, struct site_row, id));
            uint64_t stack = ARRAY_AT(&allocs->site_keys, struct site_key, id)->stack;
            live[stack] += site.live_bytes;
            at_peak[stack] += site.peak_bytes;
        }
        assert_int_equal(allocs->totals.peak_bytes, model->peak_bytes);
        assert_int_equal(allocs->totals.unseen_frees, 0);
        assert_memory_equal(live, model->live, sizeof live);
        assert_memory_equal(at_peak, model->at_peak, sizeof at_peak);
        merger_destroy(merger);
        profile_destroy(profile);
        free(model);
    }
}

TEST(events_that_no_cut_takes_do_not_pile_up)
{
    static uint8_t block[1 << 20];
    codec_put_begin(&(struct codec){0}, block, 1, UINT64_MAX / 2);
    struct merger *merger = merger_create(0, NULL, (struct packed_sink){0});
    size_t taken = 0;
    while (taken < 2 * (size_t)MERGER_MAX_WAITING &&
           merger_add(merger, 1, taken, block, sizeof block)) {
        taken += sizeof block;
        merger_cut(merger, taken, taken);
    }
    assert_int_equal(taken, MERGER_MAX_WAITING + sizeof block);
    merger_destroy(merger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_that_no_cut_takes_do_not_pile_up),
        cmocka_unit_test(any_split_and_interleaving_gives_the_models_figures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
