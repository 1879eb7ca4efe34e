#include "agent/core/stacks/jit_code.h"

#include "agent/core/modules/modules.h"
#include "agent/core/stacks/own_code.h"
#include "agent/core/stacks/own_perf_map.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "common/hash.h"

enum { SAMPLE_PARTS = 3, PART_BYTES = 8, SAMPLE_BYTES = SAMPLE_PARTS * PART_BYTES };
/* Comparing the samples with the code takes at most one part in so many of the time. */
enum { SWEEP_FACTOR = 100, PLACES_IN_A_SWEEP = 64 };

/* An address that has been in a stack. */
struct place {
    uintptr_t pc;
    uint64_t offset;    /* of its latest location */
    uint64_t map_bytes; /* the lines before this are for that location's code, or for older code */
    uint64_t line_hash; /* of the last line for it that has come since it was first met, or 0 */
    uint32_t location;  /* 0 once the code has been replaced */
    uint32_t next;      /* in its page: an index plus one */
    bool is_unlisted;   /* no line can have named the location yet */
    bool has_sample;
    uint8_t sample[SAMPLE_BYTES];
};

static PER_IMAGE struct array places;
static PER_IMAGE struct map pages; /* the latest place in each, as `next` */
static PER_IMAGE uint64_t reuse_count;
static PER_IMAGE size_t next_to_sweep;
static PER_IMAGE _Atomic uint64_t next_sweep_tick; /* 0 while there is no place */

static bool read_sample(uintptr_t pc, uint8_t out[SAMPLE_BYTES])
{
    uintptr_t page = pc & -(uintptr_t)PAGE_BYTES;
    uintptr_t start = MIN(MAX(pc - SAMPLE_BYTES / 2, page), page + PAGE_BYTES - SAMPLE_BYTES);
    return own_code_read(start, out, SAMPLE_BYTES);
}

/* Runtimes patch calls in live code, and put other code beside it. Neither changes every part. */
static bool is_overwritten(const struct place *place)
{
    uint8_t now[SAMPLE_BYTES];
    if (!place->has_sample || !read_sample(place->pc, now))
        return false;
    for (size_t part = 0; part < SAMPLE_PARTS; part++) {
        size_t changes = 0;
        for (size_t i = part * PART_BYTES; i < (part + 1) * PART_BYTES; i++)
            changes += now[i] != place->sample[i];
        if (changes < PART_BYTES / 2)
            return false;
    }
    return true;
}

static void retire(struct place *place)
{
    place->location = 0;
    modules_forget_address(place->pc);
}

static void compare(struct place *place)
{
    if (place->location && is_overwritten(place)) {
        definitions_put(&(struct event){.kind = EVENT_JIT_GONE, .field = {place->offset}});
        retire(place);
    }
}

static void note_line(struct place *place, const struct perf_map_line *line, uint64_t hash)
{
    if (place->pc - line->start >= line->size)
        return;
    compare(place);
    if (place->location && (place->is_unlisted || place->line_hash == hash))
        place->map_bytes = line->name_position;
    else
        retire(place);
    place->is_unlisted = false;
    place->line_hash = hash;
}

static struct place *place_at(uint64_t link)
{
    return link ? ARRAY_AT(&places, struct place, link - 1) : NULL;
}

static void take_line(void *unused, const struct perf_map_line *line)
{
    (void)unused;
    uint64_t hash = hash_bytes(line->name, line->name_size, line->start);
    if (line->size / PAGE_BYTES > places.count) {
        ARRAY_EACH (&places, struct place, place)
            note_line(place, line, hash);
        return;
    }
    uint64_t last_page = (line->start + line->size - 1) / PAGE_BYTES;
    for (uint64_t page = line->start / PAGE_BYTES; page <= last_page; page++) {
        for (struct place *place = place_at(map_get(&pages, page)); place;
             place = place_at(place->next))
            note_line(place, line, hash);
    }
}

static void forget_positions(void)
{
    ARRAY_EACH (&places, struct place, place)
        place->map_bytes = 0;
}

static void follow_map(void *unused)
{
    (void)unused;
    definitions_lock();
    own_perf_map_follow(forget_positions, places.count ? take_line : NULL);
    definitions_unlock();
}

static void sweep(void *unused)
{
    (void)unused;
    definitions_lock();
    uint64_t start = tick_read();
    for (size_t i = 0; i < MIN(places.count, PLACES_IN_A_SWEEP); i++)
        compare(ARRAY_AT(&places, struct place, next_to_sweep++ % places.count));
    atomic_store(&next_sweep_tick, start + (tick_read() - start) * SWEEP_FACTOR);
    definitions_unlock();
}

/* A handler that stopped the thread with the lock, as a collector's does, would stop the others. */
static void run_locked(side_work *work)
{
    struct host_state host = host_save();
    definitions_lock_without_signals();
    side_stack_run(work, NULL);
    definitions_unlock();
    host_restore(host);
}

void jit_code_check(void)
{
    uint64_t sweep_tick = atomic_load_explicit(&next_sweep_tick, memory_order_relaxed);
    if (LIKELY(!sweep_tick))
        return;
    uint64_t now = tick_read_loosely();
    if (own_perf_map_is_due(now) && own_perf_map_has_changed())
        run_locked(follow_map);
    if (now > sweep_tick)
        run_locked(sweep);
}

bool jit_code_holds(uintptr_t pc)
{
    return agent_runtime == RUNTIME_NATIVE && pc < JIT_OFFSET_IS_NUMBER &&
           own_code_is_executable(pc, true);
}

static struct place *reach_place(uintptr_t pc)
{
    uint64_t first = map_get(&pages, pc / PAGE_BYTES);
    for (struct place *place = place_at(first); place; place = place_at(place->next)) {
        if (place->pc == pc)
            return place;
    }
    if (!array_reserve(&places, sizeof(struct place), 1) ||
        !map_put(&pages, pc / PAGE_BYTES, places.count + 1))
        return NULL;
    struct place *place = ARRAY_AT(&places, struct place, places.count++);
    *place = (struct place){pc, .next = (uint32_t)first};
    return place;
}

uint32_t jit_code_location(uintptr_t pc)
{
    uint64_t module = own_perf_map_announce();
    if (own_perf_map_has_changed())
        follow_map(NULL);
    struct place *place = module ? reach_place(pc) : NULL;
    if (!place || place->location)
        return place ? place->location : 0;

    struct own_perf_map map = own_perf_map_state();
    uint64_t first_byte = MAX(place->map_bytes, map.stale_bytes);
    uint64_t offset = place->offset ? JIT_OFFSET_IS_NUMBER | ++reuse_count : pc;
    struct event code = {.kind = EVENT_JIT_CODE,
                         .field = {offset, pc, first_byte, map.bytes, map.tail}};
    struct event location = {.kind = EVENT_LOCATION, .field = {module, offset}};
    if (!definitions_put(&code) || !(place->location = (uint32_t)modules_invent(&location)))
        return 0;
    place->offset = offset;
    place->map_bytes = map.bytes;
    place->is_unlisted = first_byte == map.bytes;
    place->has_sample = read_sample(pc, place->sample);
    if (!atomic_load(&next_sweep_tick))
        atomic_store(&next_sweep_tick, 1);
    return place->location;
}

static void follow_if_changed(void *unused)
{
    if (own_perf_map_has_changed())
        follow_map(unused);
}

/* A JVM writes its map just before it exits, and the lines hold only for code that is still there.
 */
static void at_exit(void)
{
    if (atomic_load(&next_sweep_tick))
        thread_run_inside(follow_if_changed, NULL);
}

static void begin(bool is_new_program)
{
    if (agent_runtime != RUNTIME_NATIVE)
        return;
    definitions_lock();
    own_perf_map_start(is_new_program);
    /* The daemon may meet generated code in a blocked thread before the agent does. */
    if (agent_settings.wall)
        own_perf_map_announce();
    definitions_unlock();
}

static void start(void)
{
    begin(!agent_settings.since_attach);
}

static void start_in_child(void)
{
    begin(false);
}

const struct agent_part jit_code_part = {
    .start = start, .forked = start_in_child, .at_exit = at_exit};
