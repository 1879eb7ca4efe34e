/* The timeline and the leak suspects, on made-up events whose times span up to a week. */
#include "common/clock.h"
#include "decode/profile/memory/allocs.h"
#include "decode/query/memory/timeline.h"
#include "decode/query/query.h"
#include "unit.h"

#include <math.h>

enum { EVENTS = 3000, STEPS = 1000 };

#define WEEK_NS (NS_PER_S * 7 * 24 * 3600)

static void put(struct profile *profile, struct event event)
{
    profile_apply(profile, &event, 1);
}

static struct profile *start(void)
{
    struct profile *profile = profile_create();
    put(profile, (struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALLOC}});
    return profile;
}

static void make_events(uint64_t seed, struct event *events, uint64_t *live_after)
{
    uint64_t sizes[64] = {0};
    uint64_t live = 0;
    uint64_t time = 0;
    uint64_t longest_gap = WEEK_NS / EVENTS >> random_next(&seed) % 24;
    for (size_t i = 0; i < EVENTS; i++) {
        uint64_t slot = random_next(&seed) % 64;
        uint64_t size = sizes[slot] ? 0 : random_next(&seed) % 10000 + 1;
        time += random_next(&seed) % 500 ? random_next(&seed) % longest_gap : 300 * longest_gap;
        events[i] = (struct event){time, .kind = size ? EVENT_ALLOC : EVENT_FREE,
                                   .field = {(slot + 1) << 20, size}};
        live_after[i] = live += size - sizes[slot];
        sizes[slot] = size;
    }
}

TEST(snapshots_match_a_replay_however_events_are_batched)
{
    static struct event events[EVENTS];
    static uint64_t live_after[EVENTS];
    for (uint64_t round = 1, seed = 0; round <= 50; round++) {
        make_events(round, events, live_after);
        struct profile *profile = start();
        for (size_t done = 0, count; done < EVENTS; done += count) {
            count = random_next(&seed) % 200 + 1;
            count = count < EVENTS - done ? count : EVENTS - done;
            profile_apply(profile, events + done, count);
        }
        const struct timeline *timeline = profile->timeline;
        assert_in_range(timeline->snapshots.count, TIMELINE_SNAPSHOTS / 2, TIMELINE_SNAPSHOTS);
        for (size_t n = 0, next = 0, live = 0; n < timeline->snapshots.count; n++) {
            uint64_t high = live;
            for (; events[next].time < n * timeline_interval_ns(timeline); next++) {
                live = live_after[next];
                high = live > high ? live : high;
            }
            uint64_t detailed = 0;
            ARRAY_EACH (&timeline->details, const struct timeline_detail, detail)
                detailed += detail->snapshot == n ? detail->bytes : 0;
            assert_int_equal(
                ARRAY_AT(&timeline->snapshots, struct timeline_snapshot, n)->heap_bytes, live);
            assert_int_equal(
                ARRAY_AT(&timeline->snapshots, struct timeline_snapshot, n)->high_bytes, high);
            assert_int_equal(detailed, n % TIMELINE_DETAIL_EVERY ? 0 : live);
        }
        profile_destroy(profile);
    }
}

static void define_stack(struct profile *profile, uint64_t id)
{
    put(profile, (struct event){.kind = EVENT_LOCATION, .field = {0, id}});
    put(profile, (struct event){.kind = EVENT_STACK, .field = {id, id}});
}

static cJSON *ask_for_growth(struct profile *profile)
{
    cJSON *params = json_parse("{\"reports\": \"growth\"}");
    cJSON *report = cJSON_CreateObject();
    assert_int_equal(query_ask(query_find("report"), profile, params, &(struct error){0}, report),
                     0);
    cJSON_Delete(params);
    return report;
}

TEST(details_keep_the_largest_sites)
{
    struct profile *profile = start();
    for (uint64_t id = 1; id <= 3 * (uint64_t)TIMELINE_DETAIL_SITES; id++) {
        define_stack(profile, id);
        put(profile,
            (struct event){.kind = EVENT_ALLOC, .field = {id << 20, id % 100 ? 10 : 5000, id}});
    }
    uint64_t interval = timeline_interval_ns(profile->timeline);
    put(profile, (struct event){interval * TIMELINE_DETAIL_EVERY, .kind = EVENT_FREE});
    size_t large = 0;
    ARRAY_EACH (&profile->timeline->details, const struct timeline_detail, detail)
        large += detail->bytes == 5000;
    assert_int_equal(profile->timeline->details.count, TIMELINE_DETAIL_SITES);
    assert_int_equal(large, 3 * TIMELINE_DETAIL_SITES / 100);
    cJSON *report = ask_for_growth(profile);
    assert_true(json_flag(json_get(report, "growth"), "only_largest_sites"));
    cJSON_Delete(report);
    profile_destroy(profile);
}

enum shape {
    LEAK,
    LEAK_IN_STEPS,
    NOISY_LEAK,
    SLOWING_LEAK,
    LEAK_WITH_RESIZES,
    LATE_LEAK,
    CACHE,
    SLOW_CACHE,
    FILLING_CACHE,
    SAWTOOTH,
    FAST_SAWTOOTH,
    NOISE,
    BURSTS,
    ONE_JUMP,
    ONE_HILL,
    SHAPES
};

enum ending { RUNS_ON, FREES_AT_ONCE, FREES_SLOWLY, ENDINGS };

static uint64_t held(enum shape shape, uint64_t step, uint64_t *seed)
{
    const uint64_t bytes[SHAPES] = {
        [LEAK] = step * 10,
        [LEAK_IN_STEPS] = (step + 50) / 200 * 1000,
        [NOISY_LEAK] = step * 10 + random_next(seed) % 1500,
        [SLOWING_LEAK] = (uint64_t)sqrt((double)step * 1e6),
        [LEAK_WITH_RESIZES] = step % 400 < 390 ? step * 10 : 0,
        [LATE_LEAK] = step > 800 ? step * 10 - 3000 : 5000,
        [CACHE] = step < 400 ? step * 10 : 4000,
        [SLOW_CACHE] = step < 600 ? step * 10 : 6000,
        [FILLING_CACHE] = (uint64_t)(-1e6 * expm1(-(double)step / 150)),
        [SAWTOOTH] = step % 334 * 10,
        [FAST_SAWTOOTH] = step % 97 * 10,
        [NOISE] = random_next(seed) % 5000,
        [BURSTS] = random_next(seed) % 4 ? 0 : 5000,
        [ONE_JUMP] = step > 900 ? 9000 : 10,
        [ONE_HILL] = MIN(step, STEPS - step) * 10,
    };
    return bytes[shape];
}

static void resize(struct profile *profile, bool maps, uint64_t time_ns, uint64_t bytes)
{
    put(profile,
        (struct event){time_ns, .kind = maps ? EVENT_UNMAP : EVENT_FREE, .field = {64, 1 << 30}});
    put(profile,
        (struct event){time_ns, .kind = maps ? EVENT_MAP : EVENT_ALLOC, .field = {64, bytes}});
}

static uint64_t count_suspects(enum shape shape, enum ending ending, bool maps, uint64_t *seed)
{
    uint64_t step_ns = NS_PER_S + random_next(seed) % NS_PER_S;
    struct profile *profile = start();
    uint64_t step = 0;
    uint64_t bytes = 0;
    for (; step < STEPS; step++)
        resize(profile, maps, step * step_ns, bytes = held(shape, step, seed));
    if (ending != RUNS_ON) {
        for (uint64_t left = ending == FREES_SLOWLY ? 100 : 1; left--; step++)
            resize(profile, maps, step * step_ns, bytes * left / 100);
        put(profile, (struct event){step * step_ns, .kind = EVENT_END,
                                    .field = {[END_STATE] = STATE_EXITED}});
    }
    cJSON *report = ask_for_growth(profile);
    uint64_t count = json_u64(json_get(report, "growth"), "site_count", 9);
    cJSON_Delete(report);
    profile_destroy(profile);
    return count;
}

TEST(only_leaks_are_suspects)
{
    for (uint64_t round = 0, seed = 0; round < 80 * (uint64_t)SHAPES * ENDINGS; round++) {
        enum shape shape = round % SHAPES;
        enum ending ending = round / SHAPES % ENDINGS;
        if (count_suspects(shape, ending, round / SHAPES / ENDINGS % 2, &seed) != (shape < CACHE))
            fail_msg("shape %d with ending %d is judged wrongly", shape, ending);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(snapshots_match_a_replay_however_events_are_batched),
        cmocka_unit_test(details_keep_the_largest_sites),
        cmocka_unit_test(only_leaks_are_suspects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
