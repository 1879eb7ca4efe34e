/*
 * Random streams of many kinds of event. Merged, sorted, recorded and applied by any number of
 * workers, they must give the tables that they give when applied plainly, one event at a time.
 */
#include "common/hash.h"
#include "decode/profile/locks/locks.h"
#include "decode/profile/memory/allocs.h"
#include "decode/profile/memory/timeline.h"
#include "decode/stream/blocks.h"
#include "decode/stream/input.h"
#include "decode/stream/merger.h"
#include "decode/stream/recorder.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_LANES = 1100, EVENTS = 200000, SLOTS = 3000, STACKS = 300, LOCK_SLOTS = 4 };

struct shape {
    uint32_t lanes;
    uint32_t first_thread;
    uint64_t tick_spread; /* 1 gives all events one tick, but for the pauses */
    uint64_t rarity;      /* of the events that end a span */
    uint64_t growth;      /* in percent: how often a free is left out */
};

struct stream {
    struct shape shape;
    uint64_t seed, tick, time_ns;
    uint32_t lane;
    struct array bytes[MAX_LANES];
    struct codec codecs[MAX_LANES];
    uint64_t last_slots[MAX_LANES];
    bool is_live[SLOTS], is_paused;
    struct profile *plain;
    uint64_t digest; /* of the events in their order */
};

static void add_to_digest(void *digest, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        uint64_t first = kind_table[event->kind].field_count ? event->field[0] : 0;
        uint64_t identity[] = {event->time, event->thread, event->kind, first};
        *(uint64_t *)digest = hash_bytes(identity, sizeof identity, *(uint64_t *)digest);
    }
}

static uint64_t below(struct stream *stream, uint64_t limit)
{
    return random_next(&stream->seed) % limit;
}

static void put(struct stream *stream, struct event event)
{
    struct array *bytes = &stream->bytes[stream->lane];
    struct codec *codec = &stream->codecs[stream->lane];
    event.time = stream->tick;
    event.thread = stream->shape.first_thread + stream->lane;
    assert_true(array_reserve(bytes, 1, codec_room(&event)));
    uint8_t *start = codec_put_switch(codec, ARRAY_AT(bytes, uint8_t, bytes->count), &event);
    uint8_t *end = codec_put_event(codec, start, &event);
    bytes->count = (size_t)(end - (uint8_t *)bytes->items);

    event.encoded_size = (uint16_t)(end - start);
    bool is_coarse = event.kind >= EVENT_ALLOC && event.kind <= EVENT_POOL_RESET;
    event.time = stream->time_ns =
        MAX(stream->time_ns, is_coarse ? event.time >> 16 << 16 : event.time);
    if (stream->is_paused && kind_table[event.kind].class_bit == CLASS_ALLOC)
        return;
    profile_apply(stream->plain, &event, 1);
    add_to_digest(&stream->digest, &event, 1);
}

static uint64_t address_of(uint64_t slot)
{
    return 0x7f0000000000 + slot * 1008;
}

static void put_allocation(struct stream *stream, enum event_kind kind, uint64_t slot)
{
    uint64_t size = below(stream, 5000) ? 1 + below(stream, 1000) : 1U << 25;
    /* One stack is not defined. */
    uint64_t stack = 1 + below(stream, slot < LOCK_SLOTS ? 2 : STACKS + 1);
    put(stream, (struct event){.kind = kind, .field = {address_of(slot), size, stack}});
    stream->is_live[slot] = true;
    stream->last_slots[stream->lane] = slot;
}

static void put_heap_event(struct stream *stream)
{
    uint64_t slot = below(stream, 4) ? LOCK_SLOTS + below(stream, SLOTS - LOCK_SLOTS)
                                     : MAX(stream->last_slots[stream->lane], LOCK_SLOTS);
    uint64_t choice = below(stream, 100);
    if (!below(stream, 20000))
        slot = below(stream, LOCK_SLOTS);
    /* Now and then, a free that is not seen or a free of what was never allocated. */
    if (slot < LOCK_SLOTS || stream->is_live[slot] == (choice == 0)) {
        put_allocation(stream, choice % 8 ? EVENT_ALLOC : EVENT_REALLOC, slot);
    } else if (below(stream, 100) >= stream->shape.growth) {
        uint16_t kind = choice < 80   ? EVENT_FREE
                        : choice < 90 ? EVENT_FREE_LATE
                                      : EVENT_REALLOC_FREE;
        put(stream, (struct event){.kind = kind, .field = {address_of(slot), choice % 2}});
        stream->is_live[slot] = false;
    }
}

static void put_passing_event(struct stream *stream)
{
    uint64_t stack = 1 + below(stream, STACKS);
    uint64_t lock = address_of(below(stream, LOCK_SLOTS));
    uint64_t page = (1 + below(stream, 50)) << 12;
    const struct event events[] = {
        {.kind = EVENT_LOCK_CONTENDED, .field = {lock, [LOCK_STACK] = stack}},
        {.kind = EVENT_LOCK_ACQUIRED, .field = {lock}},
        {.kind = EVENT_MAP, .field = {page, 4096, stack}},
        {.kind = EVENT_UNMAP, .field = {page, 4096}},
        {.kind = EVENT_CPU_SAMPLE, .field = {stack, 1}},
    };
    put(stream, events[below(stream, ARRAY_SIZE(events))]);
}

static void put_rare_event(struct stream *stream)
{
    uint64_t address = address_of(below(stream, SLOTS));
    const struct event events[] = {
        {.kind = EVENT_MEMORY, .field = {address, address}},
        {.kind = EVENT_HEAPSHOT, .text = "shot", .text_size = 4},
        {.kind = EVENT_THREAD_END},
        {.kind = EVENT_IGNORE, .field = {below(stream, 3), address}},
        {.kind = EVENT_ALLOC, .field = {address, UINT64_C(1) << 41, 1}},
        {.kind = EVENT_POOL_ALLOC, .field = {address, 10, 1 + below(stream, STACKS), 1}},
        {.kind = EVENT_ENABLED, .field = {[ENABLED_OFF] = CLASS_ALLOC}},
    };
    struct event event = events[below(stream, ARRAY_SIZE(events))];
    put(stream, event);
    stream->is_paused |= event.kind == EVENT_ENABLED;
}

static void generate(struct stream *stream)
{
    put(stream, (struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALL}});
    put(stream, (struct event){.kind = EVENT_POOL, .field = {1}, .text = "pool", .text_size = 4});
    for (uint64_t stack = 1; stack <= STACKS; stack++)
        put(stream, (struct event){.kind = EVENT_STACK, .field = {stack}});
    for (uint64_t slot = 0; slot < LOCK_SLOTS; slot++)
        put_allocation(stream, EVENT_ALLOC, slot);
    /* Late enough for few snapshots, and just before one. */
    stream->tick = (UINT64_C(1) << 33) - EVENTS * stream->shape.tick_spread / 4;
    for (uint32_t i = 0; i < EVENTS; i++) {
        uint32_t lane = 1 + (uint32_t)below(stream, stream->shape.lanes - 1);
        uint64_t ticks = below(stream, 20000) ? below(stream, stream->shape.tick_spread) : 1 << 22;
        /* Some threads have the clock to themselves for longer than a window. */
        if (i / 10000 % 5 == 3)
            lane = stream->lane, ticks = 0;
        stream->tick += ticks ? ticks : lane < stream->lane;
        stream->lane = lane;
        if (stream->is_paused && !below(stream, 100)) {
            put(stream, (struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALLOC}});
            stream->is_paused = false;
        } else if (i % 25000 == 24999) {
            put(stream, (struct event){.kind = EVENT_REALLOC_FAILED, .field = {address_of(SLOTS)}});
        } else if (!below(stream, stream->shape.rarity)) {
            put_rare_event(stream);
        } else if (!below(stream, 100)) {
            put_passing_event(stream);
        } else {
            put_heap_event(stream);
        }
    }
    put(stream, (struct event){.kind = EVENT_END, .field = {STATE_EXITED}});
}

/* How many peaks there were on the way to the highest is no figure, and depends on the steps. */
static struct profile *normalized(struct profile *profile)
{
    profile_settle(profile);
    struct allocs *allocs = profile->allocs;
    ARRAY_EACH (&allocs->sites, struct site_row, site) {
        *site = site_peak(allocs, *site);
        site->peak_number = 0;
    }
    profile->timeline->row.at_peak = timeline_peak_gauges(profile);
    profile->timeline->row.peak_number = allocs->totals.peak_number = 0;
    return profile;
}

static void assert_same_tables(const struct profile *a, const struct profile *b)
{
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; table->name; table++) {
            struct array rows[2];
            for (size_t i = 0; i < 2; i++) {
                char *member = (char *)profile_part(i ? b : a, part) + table->offset;
                rows[i] = table->flags & TABLE_SINGLE ? (struct array){member, .count = 1}
                                                      : *(struct array *)member;
            }
            if (rows[0].count != rows[1].count ||
                (rows[0].count &&
                 memcmp(rows[0].items, rows[1].items, rows[0].count * table->row_size) != 0))
                fail_msg("the table %s differs", table->name);
        }
    }
}

/* A key with two rows would give one of their ids for both. */
static void assert_one_site_for_each_key(struct profile *profile)
{
    const struct array *keys = &profile->allocs->site_keys;
    for (size_t id = 1, count = keys->count; id < count; id++)
        assert_int_equal(allocs_site(profile, *ARRAY_AT(keys, struct site_key, id)), id);
}

static void merge(const struct stream *stream, struct workers *workers, struct packed_sink sink)
{
    struct merger *merger = merger_create(0, workers, sink);
    for (uint32_t lane = 0; lane < stream->shape.lanes; lane++)
        assert_true(
            merger_add(merger, lane, 0, stream->bytes[lane].items, stream->bytes[lane].count));
    assert_true(merger_cut(merger, UINT64_C(1) << 33, UINT64_C(1) << 33));
    assert_true(merger_cut(merger, UINT64_C(1) << 34, UINT64_C(1) << 34));
    merger_destroy(merger);
}

static struct stream *stream_create(struct shape shape, uint64_t seed)
{
    struct stream *stream = calloc(1, sizeof *stream);
    stream->shape = shape;
    stream->seed = seed;
    stream->plain = profile_create();
    generate(stream);
    return stream;
}

static void stream_destroy(struct stream *stream)
{
    for (size_t lane = 0; lane < MAX_LANES; lane++)
        array_deinit(&stream->bytes[lane]);
    profile_destroy(stream->plain);
    free(stream);
}

static const struct shape shapes[] = {
    {3, 0, 60, 30000, 0},     {17, 0, 60, 30000, 0},        {17, 1016, 2, 30000, 90},
    {65, 0, 1, 10000, 50},    {9, 0, 60, 300, 0},           {400, 900, 60, 30000, 0},
    {17, 0, 1000, 100000, 0}, {MAX_LANES, 0, 60, 30000, 0},
};

static const unsigned pool_sizes[] = {1, 2, 4, 7};

static void digest_batch(void *digest, struct packed_batch *batch)
{
    packed_deliver(batch, (struct event_sink){add_to_digest, digest});
}

TEST(any_number_of_workers_gives_the_plain_tables)
{
    size_t shared = 0;
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct stream *stream = stream_create(shapes[i], i);
        assert_one_site_for_each_key(normalized(stream->plain));
        for (size_t pool = 0; pool < ARRAY_SIZE(pool_sizes); pool++) {
            struct profile *profile = profile_create();
            profile->workers = workers_create(pool_sizes[pool], pool_sizes[pool]);
            merge(stream, profile->workers, profile_sink(profile));
            uint64_t digest = 0;
            merge(stream, profile->workers, (struct packed_sink){digest_batch, &digest});
            assert_int_equal(digest, stream->digest);
            shared += profile->allocs->chunks.items != NULL;
            assert_same_tables(normalized(profile), stream->plain);
            workers_destroy(profile->workers);
            profile_destroy(profile);
        }
        stream_destroy(stream);
    }
    assert_true(shared >= ARRAY_SIZE(shapes));
}

TEST(damaged_lanes_leave_tables_that_add_up)
{
    size_t noticed = 0;
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct stream *stream = stream_create(shapes[i], 200 + i);
        struct profile *profile = profile_create();
        unsigned size = pool_sizes[i % ARRAY_SIZE(pool_sizes)];
        profile->workers = workers_create(size, size);
        struct merger *merger = merger_create(0, profile->workers, profile_sink(profile));
        for (uint32_t lane = 0; lane < stream->shape.lanes; lane++) {
            struct array *bytes = &stream->bytes[lane];
            for (size_t flips = 0; lane && flips < 3; flips++)
                *ARRAY_AT(bytes, uint8_t, below(stream, bytes->count)) ^=
                    (uint8_t)(1 << below(stream, 8));
            merger_add(merger, lane, 0, bytes->items, bytes->count);
        }
        noticed += !merger_cut(merger, UINT64_MAX, UINT64_C(1) << 34);
        uint64_t live_bytes = 0;
        for (size_t id = 1; id < profile->allocs->sites.count; id++) {
            if (!ARRAY_AT(&profile->allocs->site_keys, struct site_key, id)->heap)
                live_bytes += ARRAY_AT(&profile->allocs->sites, struct site_row, id)->live_bytes;
        }
        assert_int_equal(live_bytes, profile->allocs->totals.live_bytes);
        merger_destroy(merger);
        workers_destroy(profile->workers);
        profile_destroy(profile);
        stream_destroy(stream);
    }
    /* A flipped bit may well leave a valid event. */
    assert_true(noticed > 0);
}

static void write_frame(void *recorder, const struct frame *frame, const void *payload)
{
    assert_int_equal(recorder_write(recorder, frame, payload), 0);
}

static void write_batch(void *writer, struct packed_batch *batch)
{
    block_writer_put(writer, batch);
}

static void ignore(void *context, const struct profile *profile, const struct event *events,
                   size_t count)
{
    (void)context, (void)profile, (void)events, (void)count;
}

static struct profile *load(const struct input *input, struct input_request request)
{
    struct profile *profile;
    assert_int_equal(input_load(input, &request, &(struct error){0}, &profile), 0);
    return normalized(profile);
}

TEST(any_number_of_workers_reads_a_recording_alike)
{
    for (size_t i = 0; i < 3; i++) {
        struct stream *stream = stream_create(shapes[i], 100 + i);
        char path[] = "/tmp/tapline-test-XXXXXX";
        struct recorder recorder = {.fd = mkstemp(path), .max_bytes = UINT64_MAX};
        struct block_writer writer = {{write_frame, &recorder}, .stream = 1};
        assert_int_equal(recorder_open(&recorder), 0);
        merge(stream, NULL, (struct packed_sink){write_batch, &writer});
        block_writer_flush(&writer);
        block_writer_deinit(&writer);
        assert_int_equal(recorder_seal(&recorder), 0);
        struct input input;
        assert_int_equal(input_open(path, &(struct error){0}, &input), 0);
        unlink(path);
        close(recorder.fd);

        /* An observer is given plain events, and so is the profile then. */
        struct profile *plain =
            load(&input, (struct input_request){.to_ns = UINT64_MAX, .observe = ignore});
        assert_int_equal(plain->allocs->totals.peak_bytes,
                         stream->plain->allocs->totals.peak_bytes);
        for (size_t pool = 0; pool < ARRAY_SIZE(pool_sizes); pool++) {
            struct workers *workers = workers_create(pool_sizes[pool], pool_sizes[pool]);
            struct profile *profile =
                load(&input, (struct input_request){.to_ns = UINT64_MAX, .workers = workers});
            assert_same_tables(profile, plain);
            workers_destroy(workers);
            profile_destroy(profile);
        }
        profile_destroy(plain);
        input_close(&input);
        stream_destroy(stream);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_workers_gives_the_plain_tables),
        cmocka_unit_test(damaged_lanes_leave_tables_that_add_up),
        cmocka_unit_test(any_number_of_workers_reads_a_recording_alike)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
