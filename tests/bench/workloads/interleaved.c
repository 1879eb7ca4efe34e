/*
 * Times the daemon's path for events, from a lane's bytes to the profile, on the stream of threads
 * that run side by side: a random thread for each event, and a tenth of the frees by another.
 *
 *     interleaved THREADS WORKERS CORES
 *
 * With CORES at 0 the workers are real. Otherwise one thread runs all tasks and times each, which
 * gives the serial time, and the time that so many cores would need. Link it with
 * --wrap=workers_each. It prints nanoseconds for an event: wall, CPU, serial, and on those cores.
 */
#include "common/clock.h"
#include "decode/profile/memory/allocs.h"
#include "decode/stream/merger.h"
#include "protocol/shared.h"

#include <stdio.h>
#include <stdlib.h>

enum { EVENTS = 8 << 20, CUT_EVENTS = 1 << 18, CUTS = EVENTS / CUT_EVENTS, TICKS_APART = 32 };
enum { MAX_THREADS = 256, SLOTS = 4096, STACKS = 256, SLOT_BYTES = 528, MAX_CORES = 1024 };

struct thread {
    struct array bytes;
    struct codec codec;
    size_t cut_ends[CUTS];
    bool is_live[SLOTS];
};

static struct thread threads[MAX_THREADS + 1];
static size_t cores;
static uint64_t in_tasks_ns, on_cores_ns;

typedef void task_function(void *context, size_t index);
void real_each(struct workers *workers, size_t count, task_function *run,
               void *context) __asm__("__real_workers_each");
void timed_each(struct workers *workers, size_t count, task_function *run,
                void *context) __asm__("__wrap_workers_each");

/* Each task goes to the core that is free first. */
void timed_each(struct workers *workers, size_t count, task_function *run, void *context)
{
    if (!cores || !workers) {
        real_each(workers, count, run, context);
        return;
    }
    uint64_t busy_ns[MAX_CORES] = {0};
    uint64_t longest_ns = 0;
    uint64_t first_ns = clock_now_ns();
    for (size_t index = 0; index < count; index++) {
        size_t core = 0;
        for (size_t other = 1; other < cores; other++)
            core = busy_ns[other] < busy_ns[core] ? other : core;
        uint64_t start_ns = clock_now_ns();
        run(context, index);
        busy_ns[core] += clock_now_ns() - start_ns;
        longest_ns = MAX(longest_ns, busy_ns[core]);
    }
    in_tasks_ns += clock_now_ns() - first_ns;
    on_cores_ns += longest_ns;
}

static void put(struct event event)
{
    struct thread *thread = &threads[event.thread];
    if (!array_reserve(&thread->bytes, 1, codec_room(&event)))
        abort();
    uint8_t *start = thread->bytes.items;
    thread->bytes.count =
        (size_t)(codec_put_event(&thread->codec, start + thread->bytes.count, &event) - start);
}

static uint64_t below(uint64_t limit)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static void generate(uint32_t count)
{
    put((struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALLOC}});
    for (uint64_t stack = 1; stack <= STACKS; stack++)
        put((struct event){.kind = EVENT_STACK, .field = {stack}});
    for (uint64_t i = 0; i < EVENTS; i++) {
        uint32_t owner = 1 + (uint32_t)below(count);
        uint64_t slot = below(SLOTS);
        bool frees = threads[owner].is_live[slot];
        threads[owner].is_live[slot] = !frees;
        uint64_t address = UINT64_C(0x7f0000000000) + ((uint64_t)owner << 26) + slot * SLOT_BYTES;
        put((struct event){1 + i * TICKS_APART + below(TICKS_APART),
                           frees && !below(10) ? 1 + (uint32_t)below(count) : owner,
                           frees ? EVENT_FREE : EVENT_ALLOC,
                           .field = {address, 1 + below(SLOT_BYTES - 16), 1 + below(STACKS)}});
        for (uint32_t lane = 0; (i + 1) % CUT_EVENTS == 0 && lane <= count; lane++)
            threads[lane].cut_ends[i / CUT_EVENTS] = threads[lane].bytes.count;
    }
}

static void feed(struct merger *merger, uint32_t count)
{
    for (uint64_t cut = 0; cut < CUTS; cut++) {
        for (uint32_t lane = 0; lane <= count; lane++) {
            const struct thread *thread = &threads[lane];
            for (size_t have; (have = merger_position(merger, lane)) < thread->cut_ends[cut];)
                merger_add(merger, lane, have, ARRAY_AT(&thread->bytes, uint8_t, have),
                           MIN(thread->cut_ends[cut] - have, SHARED_LANE_CAPACITY));
        }
        /* A session that is a minute old, since a young one's timeline has many snapshots. */
        uint64_t tick = (cut + 1) * CUT_EVENTS * TICKS_APART;
        merger_cut(merger, tick, 60 * NS_PER_S + tick / 3);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    uint32_t count = (uint32_t)MIN(strtoul(argv[1], NULL, 10), MAX_THREADS);
    unsigned size = (unsigned)strtoul(argv[2], NULL, 10);
    cores = MIN(strtoul(argv[3], NULL, 10), MAX_CORES);
    generate(count);
    struct profile *profile = profile_create();
    profile->workers = workers_create(size, size);
    struct merger *merger = merger_create(0, profile->workers, profile_sink(profile));
    merger_cut(merger, 0, 60 * NS_PER_S);

    uint64_t wall_ns = clock_now_ns();
    uint64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    feed(merger, count);
    wall_ns = clock_now_ns() - wall_ns;
    cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
    uint64_t serial_ns = wall_ns - in_tasks_ns;
    printf("%.2f %.2f %.2f %.2f\n", (double)wall_ns / EVENTS, (double)cpu_ns / EVENTS,
           (double)serial_ns / EVENTS, (double)(serial_ns + on_cores_ns) / EVENTS);
    const struct kind_stats *kinds = profile->process->kinds;
    return kinds[EVENT_ALLOC].count + kinds[EVENT_FREE].count != EVENTS ||
           profile->allocs->totals.unseen_frees;
}
