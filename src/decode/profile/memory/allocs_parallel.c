/*
 * Applies a long run of heap events on several workers, with the same result as one would get.
 * Order matters only among the events of one address, one thread or one site, and for the height of
 * the heap. So the run is split into chunks, and goes through four passes:
 *
 * 1. By chunk: find each allocation's site, and deal the events to shards by address.
 * 2. By shard: change the live blocks, and note which block each event has removed.
 * 3. By chunk: follow the height and each thread, and deal the changes to shards by site.
 * 4. By shard: change the sites. The moment of the peak is known by now.
 *
 * Only new sites, and a few figures for each thread of each chunk, are handled in between.
 */
#include "decode/profile/memory/allocs_steps.h"
#include "decode/profile/threads.h"

enum { CHUNK_EVENTS = 4096, SITE_SHARDS = 16, NEIGHBOURING_SITES = 8 };

/* A run in which more threads than this meet within one chunk is applied in turn. */
enum { MAX_CHUNK_THREADS = 256, THREAD_SLOTS = 1024 };

struct site_change {
    uint64_t size;
    uint32_t site;
    uint16_t event;
    bool allocates, ends_temporary;
};

/* What is known of an event between passes. */
struct event_note {
    uint32_t site;
    uint16_t change; /* its index among the block changes */
    uint8_t thread;  /* among the chunk's */
    uint8_t shard;
};

struct chunk_thread {
    uint32_t id;
    uint32_t last_event; /* of its allocations, plus one */
    struct allocating_thread state;
    struct last_allocation last[2]; /* frees write to the second, which nothing reads */
    bool has_resized;
};

struct chunk_sizes {
    uint64_t used; /* a bit for each class that is not zero; the others are not cleared */
    struct thread_sizes sizes;
};

/* Heights are relative to the chunk's start. */
struct height {
    int64_t bytes, overhead;
};

struct chunk {
    const struct heap_event *events;
    size_t count, thread_count, miss_count;
    bool is_unfit;
    struct height end, top;
    size_t top_event; /* the first allocation that reached the top, or SIZE_MAX */
    uint64_t unseen_frees;
    uint32_t block_starts[LIVE_SHARDS + 1], site_starts[SITE_SHARDS + 1];

    struct chunk_thread threads[MAX_CHUNK_THREADS];
    struct event_note notes[CHUNK_EVENTS];
    struct live_change block_changes[CHUNK_EVENTS];
    uint16_t misses[CHUNK_EVENTS]; /* allocations whose site was not at hand */
    /* An allocation makes two if it replaces a block whose free was not seen. */
    struct site_change site_changes[2 * CHUNK_EVENTS];
    struct chunk_sizes sizes[MAX_CHUNK_THREADS];
};

struct run {
    struct profile *profile;
    const struct heap_event *events;
    size_t count;
    struct chunk *chunks;
    size_t chunk_count;
    size_t after_peak; /* the index of the event after a new peak, or 0 */
    uint64_t old_peak_number;
    _Atomic bool out_of_memory;
};

/* Turns each shard's count, held one place up, into where the shard starts. */
static void add_up(uint32_t *starts, size_t shards)
{
    for (size_t shard = 0; shard < shards; shard++)
        starts[shard + 1] += starts[shard];
}

static NOINLINE uint8_t find_thread(const struct allocs *allocs, struct chunk *chunk, uint32_t id)
{
    static struct known_site none;
    for (size_t i = 0; i < chunk->thread_count; i++) {
        if (chunk->threads[i].id == id)
            return (uint8_t)i;
    }
    if (chunk->thread_count == MAX_CHUNK_THREADS) {
        chunk->is_unfit = true;
        return 0;
    }
    const struct allocating_thread *state =
        id < THREADS_OTHERS ? TABLE_ROW(&allocs->threads, struct allocating_thread, id)
                            : (struct allocating_thread *)map_get(&allocs->other_threads, id);
    struct chunk_thread *thread = &chunk->threads[chunk->thread_count];
    *thread = (struct chunk_thread){.id = id, .state.known = &none};
    if (state && state->known)
        thread->state = *state;
    return (uint8_t)chunk->thread_count++;
}

ALWAYS_INLINE void count_size(struct chunk_sizes *sizes, uint64_t size)
{
    unsigned class = allocs_size_class(size);
    if (UNLIKELY(!(sizes->used >> class & 1))) {
        sizes->used |= UINT64_C(1) << class;
        sizes->sizes.classes[class].count = sizes->sizes.classes[class].bytes = 0;
    }
    sizes->sizes.classes[class].count++;
    sizes->sizes.classes[class].bytes += size;
}

/* `misses` starts as the list of all the chunk's allocations. */
static void find_known_sites(struct chunk *chunk, size_t allocations)
{
    for (size_t i = 0; i < chunk->thread_count; i++)
        chunk->sizes[i].used = 0;
    size_t misses = 0;
    for (size_t i = 0; i < allocations; i++) {
        uint16_t index = chunk->misses[i];
        const struct heap_event *event = &chunk->events[index];
        struct event_note *note = &chunk->notes[index];
        struct chunk_thread *thread = &chunk->threads[note->thread];
        count_size(&chunk->sizes[note->thread], heap_event_size(event));
        thread->last_event = index + 1U;
        if (UNLIKELY(!(note->site = thread_known_site(&thread->state, event->stack))))
            chunk->misses[misses++] = index;
    }
    chunk->miss_count = misses;
}

static void deal_blocks(void *context, size_t index)
{
    const struct run *run = context;
    const struct allocs *allocs = run->profile->allocs;
    struct chunk *chunk = &run->chunks[index];
    const struct heap_event *events = chunk->events = run->events + index * CHUNK_EVENTS;
    size_t count = chunk->count = MIN(run->count - index * CHUNK_EVENTS, CHUNK_EVENTS);
    chunk->thread_count = 0;
    chunk->is_unfit = false;

    uint32_t starts[LIVE_SHARDS + 1] = {0};
    uint8_t slots[THREAD_SLOTS] = {find_thread(allocs, chunk, events->thread)};
    size_t allocations = 0;
    for (size_t i = 0; i < count; i++) {
        const struct heap_event *event = &events[i];
        uint8_t *slot = &slots[event->thread % THREAD_SLOTS];
        if (UNLIKELY(chunk->threads[*slot].id != event->thread))
            *slot = find_thread(allocs, chunk, event->thread);
        unsigned shard = live_shard_index(live_key(event->address));
        chunk->notes[i] =
            (struct event_note){0, (uint16_t)starts[shard + 1]++, *slot, (uint8_t)shard};
        chunk->misses[allocations] = (uint16_t)i;
        allocations += heap_event_allocates(event);
    }
    find_known_sites(chunk, allocations);
    add_up(starts, LIVE_SHARDS);
    memcpy(chunk->block_starts, starts, sizeof starts);
    for (size_t i = 0; i < count; i++) {
        struct event_note *note = &chunk->notes[i];
        note->change = (uint16_t)(note->change + starts[note->shard]);
        struct live_change *change = &chunk->block_changes[note->change];
        change->address = events[i].address;
        change->block.size = heap_event_size(&events[i]);
        change->block.site = note->site;
    }
}

/* In order, since a site's id is its place among first uses. Hands each thread's state on too. */
static void find_new_sites(struct profile *profile, struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->miss_count; i++) {
        struct event_note *note = &chunk->notes[chunk->misses[i]];
        note->site = allocs_site_of(profile, &chunk->events[chunk->misses[i]]);
        chunk->block_changes[note->change].block.site = note->site;
    }
    for (struct chunk_thread *thread = chunk->threads;
         thread < chunk->threads + chunk->thread_count; thread++) {
        struct allocating_thread *state = allocs_thread(profile, thread->id);
        if (!state)
            continue;
        thread->last[0] = state->last;
        if (thread->last_event)
            state->last = (struct last_allocation){chunk->events[thread->last_event - 1].address,
                                                   chunk->notes[thread->last_event - 1].site};
    }
}

static void change_blocks(void *context, size_t shard)
{
    struct run *run = context;
    for (struct chunk *chunk = run->chunks; chunk < run->chunks + run->chunk_count; chunk++) {
        const uint32_t *starts = &chunk->block_starts[shard];
        if (!live_exchange(&run->profile->allocs->live, chunk->block_changes + starts[0],
                           starts[1] - starts[0]))
            run->out_of_memory = true;
    }
}

static unsigned site_shard(uint32_t site)
{
    return site / NEIGHBOURING_SITES % SITE_SHARDS;
}

ALWAYS_INLINE uint64_t negate_if(uint64_t value, uint64_t mask)
{
    return (value ^ mask) - mask;
}

/* Finds the heights, and deals the changes to their shards, whose sizes are in `starts`. */
static void deal_sites(struct chunk *chunk, const struct site_change *changes, size_t count,
                       uint32_t *starts)
{
    add_up(starts, SITE_SHARDS);
    memcpy(chunk->site_starts, starts, sizeof chunk->site_starts);
    uint64_t bytes = 0;
    uint64_t overhead = 0;
    int64_t top_bytes = INT64_MIN;
    chunk->top_event = SIZE_MAX;
    for (const struct site_change *change = changes; change < changes + count; change++) {
        chunk->site_changes[starts[site_shard(change->site)]++] = *change;
        uint64_t frees = (uint64_t)change->allocates - 1;
        bytes += negate_if(change->size, frees);
        overhead += negate_if(glibc_block_overhead(change->size), frees);
        if (UNLIKELY((int64_t)bytes > top_bytes) && change->allocates) {
            top_bytes = (int64_t)bytes;
            chunk->top = (struct height){top_bytes, (int64_t)overhead};
            chunk->top_event = change->event;
        }
    }
    chunk->end = (struct height){(int64_t)bytes, (int64_t)overhead};
}

/* Uses masks in place of branches on the kind, which interleaved threads would make random. */
static void follow_threads(void *context, size_t index)
{
    struct chunk *chunk = &((const struct run *)context)->chunks[index];
    struct site_change changes[2 * CHUNK_EVENTS];
    struct site_change *change = changes;
    uint32_t starts[SITE_SHARDS + 1] = {0};
    chunk->unseen_frees = 0;
    const struct heap_event *event = chunk->events;
    for (size_t i = 0, count = chunk->count; i < count; i++, event++) {
        const struct event_note *note = &chunk->notes[i];
        struct chunk_thread *thread = &chunk->threads[note->thread];
        struct live_block old = chunk->block_changes[note->change].block;
        uint64_t adds = -(uint64_t)(note->site != 0);
        if (UNLIKELY(old.site & adds)) {
            chunk->unseen_frees++;
            *change++ = (struct site_change){old.size, old.site, .event = (uint16_t)i};
            starts[site_shard(old.site) + 1]++;
            old = (struct live_block){0};
        }
        bool is_temporary = ends_temporary(event, old.site, thread->last[0]);
        if (UNLIKELY(heap_event_kind(event) == EVENT_REALLOC_FREE)) {
            thread->state.resizing = (struct freed){old, is_temporary};
            thread->has_resized = true;
        }
        thread->last[adds + 1].address = event->address;
        thread->last[adds + 1].site = note->site;
        uint32_t site = old.site | note->site;
        if (UNLIKELY(!site))
            continue;
        *change++ = (struct site_change){old.size | (heap_event_size(event) & adds), site,
                                         (uint16_t)i, adds, is_temporary};
        starts[site_shard(site) + 1]++;
    }
    deal_sites(chunk, changes, (size_t)(change - changes), starts);
}

static void move_totals(struct alloc_totals *totals, struct height from, struct height to)
{
    totals->live_bytes += (uint64_t)(to.bytes - from.bytes);
    totals->overhead_bytes += (uint64_t)(to.overhead - from.overhead);
}

static void find_peak(struct run *run)
{
    struct alloc_totals *totals = &run->profile->allocs->totals;
    run->old_peak_number = totals->peak_number;
    for (const struct chunk *chunk = run->chunks; chunk < run->chunks + run->chunk_count; chunk++) {
        struct height height = {0};
        if (chunk->top_event != SIZE_MAX) {
            const struct heap_event *event = &chunk->events[chunk->top_event];
            move_totals(totals, height, chunk->top);
            height = chunk->top;
            if (totals_note_height(totals, event->time))
                run->after_peak = (size_t)(event - run->events) + 1;
        }
        move_totals(totals, height, chunk->end);
        totals->unseen_frees += chunk->unseen_frees;
    }
}

/* The threads exist since find_new_sites, so this allocates nothing unless that has failed. */
static void update_threads(struct profile *profile, const struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->thread_count; i++) {
        const struct chunk_thread *thread = &chunk->threads[i];
        struct allocating_thread *state =
            thread->has_resized ? allocs_thread(profile, thread->id) : NULL;
        if (state)
            state->resizing = thread->state.resizing;
        struct thread_sizes *sums =
            TABLE_ROW(&profile->allocs->sizes, struct thread_sizes, threads_row(thread->id));
        for (uint64_t used = sums ? chunk->sizes[i].used : 0; used; used &= used - 1) {
            int class = __builtin_ctzll(used);
            sums->classes[class].count += chunk->sizes[i].sizes.classes[class].count;
            sums->classes[class].bytes += chunk->sizes[i].sizes.classes[class].bytes;
        }
    }
}

static void change_sites(const struct run *run, const struct chunk *chunk, size_t shard)
{
    const struct allocs *allocs = run->profile->allocs;
    struct site_row *sites = allocs->sites.items;
    uint64_t peak_numbers[] = {run->old_peak_number, allocs->totals.peak_number};
    ptrdiff_t after_peak = (ptrdiff_t)run->after_peak - (chunk->events - run->events);
    const struct site_change *end = chunk->site_changes + chunk->site_starts[shard + 1];
    for (const struct site_change *next = chunk->site_changes + chunk->site_starts[shard];
         next < end; next++) {
        struct site_change change = *next;
        struct site_row *site =
            site_after_peak(&sites[change.site], peak_numbers[change.event >= after_peak]);
        uint64_t freed = (uint64_t)change.allocates - 1;
        site->count += change.allocates;
        site->bytes += change.size & ~freed;
        site->live_count += freed | 1;
        site->live_bytes += negate_if(change.size, freed);
        site->temporary_count += change.ends_temporary;
    }
}

/* The first task is for the threads, and each of the others for a shard of sites. */
static void change_tables(void *context, size_t task)
{
    const struct run *run = context;
    for (const struct chunk *chunk = run->chunks; chunk < run->chunks + run->chunk_count; chunk++) {
        if (task)
            change_sites(run, chunk, task - 1);
        else
            update_threads(run->profile, chunk);
    }
}

bool allocs_apply_in_parallel(struct profile *profile, const struct heap_event *events,
                              size_t count)
{
    struct array *chunks = &profile->allocs->chunks;
    size_t chunk_count = (count + CHUNK_EVENTS - 1) / CHUNK_EVENTS;
    if (!array_reserve(chunks, sizeof(struct chunk), chunk_count))
        return false;
    struct run run = {profile, events, count, chunks->items, .chunk_count = chunk_count};
    workers_each(profile->workers, chunk_count, deal_blocks, &run);
    for (size_t i = 0; i < chunk_count; i++) {
        if (run.chunks[i].is_unfit)
            return false;
    }
    for (size_t i = 0; i < chunk_count; i++)
        find_new_sites(profile, &run.chunks[i]);
    workers_each(profile->workers, LIVE_SHARDS, change_blocks, &run);
    workers_each(profile->workers, chunk_count, follow_threads, &run);
    find_peak(&run);
    workers_each(profile->workers, 1 + SITE_SHARDS, change_tables, &run);
    profile->process->row.out_of_memory |= run.out_of_memory;
    return true;
}
