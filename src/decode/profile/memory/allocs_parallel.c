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

enum { CHUNK_EVENTS = 4096, SITE_SHARDS = 16, NEIGHBOURING_SITES = 8, LOOKAHEAD = 32 };

/* A run in which more threads than this meet within one chunk is applied in turn. */
enum { MAX_CHUNK_THREADS = 256, THREAD_SLOTS = 1024 };

/* An event on its way to the live blocks. It comes back with the block that it removed. */
union block_change {
    struct {
        uint64_t address;
        uint64_t size : 40, site : 24; /* zeros for a free */
    };
    struct live_block removed;
};

#define MAX_DEALT_SIZE ((UINT64_C(1) << 40) - 1)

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
    uint16_t block_starts[LIVE_SHARDS + 1], site_starts[SITE_SHARDS + 1];

    struct chunk_thread threads[MAX_CHUNK_THREADS];
    struct event_note notes[CHUNK_EVENTS];
    union block_change block_changes[CHUNK_EVENTS];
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
static void add_up(uint16_t *starts, size_t shards)
{
    for (size_t shard = 0; shard < shards; shard++)
        starts[shard + 1] = (uint16_t)(starts[shard + 1] + starts[shard]);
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
    chunk->threads[chunk->thread_count] = (struct chunk_thread){
        id, .state = state && state->known ? *state : (struct allocating_thread){.known = &none}};
    return (uint8_t)chunk->thread_count++;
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

    uint16_t starts[LIVE_SHARDS + 1] = {0};
    uint8_t slots[THREAD_SLOTS] = {find_thread(allocs, chunk, events->thread)};
    size_t misses = 0;
    uint64_t sizes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct heap_event *event = &events[i];
        uint8_t *slot = &slots[event->thread % THREAD_SLOTS];
        if (UNLIKELY(chunk->threads[*slot].id != event->thread))
            *slot = find_thread(allocs, chunk, event->thread);
        struct chunk_thread *thread = &chunk->threads[*slot];
        uint32_t allocates = -(uint32_t)heap_event_allocates(event);
        uint32_t site = thread_known_site(&thread->state, event->stack) & allocates;
        unsigned shard = live_shard_index(live_key(event->address));
        chunk->notes[i] = (struct event_note){site, 0, *slot, (uint8_t)shard};
        thread->last_event = MAX(thread->last_event, (uint32_t)(i + 1) & allocates);
        chunk->misses[misses] = (uint16_t)i;
        misses += allocates & !site;
        starts[shard + 1]++;
        sizes |= event->size;
    }
    chunk->miss_count = misses;
    chunk->is_unfit |= sizes > MAX_DEALT_SIZE;
    add_up(starts, LIVE_SHARDS);
    memcpy(chunk->block_starts, starts, sizeof starts);
    for (size_t i = 0; i < count; i++) {
        struct event_note *note = &chunk->notes[i];
        note->change = starts[note->shard]++;
        chunk->block_changes[note->change] = (union block_change){
            {events[i].address, events[i].size & MAX_DEALT_SIZE, note->site % LIVE_MAX_SITES}};
    }
}

/* In order, since a site's id is its place among first uses. Hands each thread's state on too. */
static void find_new_sites(struct profile *profile, struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->miss_count; i++) {
        struct event_note *note = &chunk->notes[chunk->misses[i]];
        note->site = allocs_site_of(profile, &chunk->events[chunk->misses[i]]);
        chunk->block_changes[note->change].site = note->site % LIVE_MAX_SITES;
    }
    for (struct chunk_thread *thread = chunk->threads;
         thread < chunk->threads + chunk->thread_count; thread++) {
        struct allocating_thread *state = allocs_thread(profile, thread->id);
        if (!state)
            continue;
        thread->state.last = state->last;
        if (thread->last_event)
            state->last = (struct last_allocation){chunk->events[thread->last_event - 1].address,
                                                   chunk->notes[thread->last_event - 1].site};
    }
}

static void change_blocks(void *context, size_t shard)
{
    struct run *run = context;
    struct live *live = &run->profile->allocs->live;
    bool fits = true;
    for (struct chunk *chunk = run->chunks; chunk < run->chunks + run->chunk_count; chunk++) {
        union block_change *change = chunk->block_changes + chunk->block_starts[shard];
        const union block_change *end = chunk->block_changes + chunk->block_starts[shard + 1];
        while (change < end) {
            const union block_change *stop = change + MIN(end - change, LOOKAHEAD);
            for (const union block_change *soon = change; soon < stop; soon++)
                live_prefetch(live, soon->address);
            for (; change < stop; change++) {
                struct live_block removed;
                fits &= live_exchange(live, change->address,
                                      (struct live_block){change->size, change->site}, &removed);
                change->removed = removed;
            }
        }
    }
    if (!fits)
        run->out_of_memory = true;
}

static unsigned site_shard(uint32_t site)
{
    return site / NEIGHBOURING_SITES % SITE_SHARDS;
}

static void deal_sites(struct chunk *chunk, const struct site_change *changes, size_t count)
{
    uint16_t starts[SITE_SHARDS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[site_shard(changes[i].site) + 1]++;
    add_up(starts, SITE_SHARDS);
    memcpy(chunk->site_starts, starts, sizeof starts);
    for (size_t i = 0; i < count; i++)
        chunk->site_changes[starts[site_shard(changes[i].site)]++] = changes[i];
}

ALWAYS_INLINE void count_size(struct chunk_sizes *sizes, uint64_t size, uint64_t mask)
{
    unsigned class = allocs_size_class(size);
    if (UNLIKELY(!(sizes->used >> class & 1))) {
        sizes->used |= UINT64_C(1) << class;
        sizes->sizes.classes[class].count = sizes->sizes.classes[class].bytes = 0;
    }
    sizes->sizes.classes[class].count -= mask;
    sizes->sizes.classes[class].bytes += size & mask;
}

/* Uses masks in place of branches on the kind, which interleaved threads would make random. */
static void follow_threads(void *context, size_t index)
{
    struct chunk *chunk = &((const struct run *)context)->chunks[index];
    for (size_t i = 0; i < chunk->thread_count; i++)
        chunk->sizes[i].used = 0;
    struct site_change changes[2 * CHUNK_EVENTS];
    size_t count = 0;
    uint64_t bytes = 0;
    uint64_t overhead = 0;
    int64_t top_bytes = INT64_MIN;
    chunk->top_event = SIZE_MAX;
    chunk->unseen_frees = 0;
    for (size_t i = 0, event_count = chunk->count; i < event_count; i++) {
        const struct heap_event *event = &chunk->events[i];
        struct event_note note = chunk->notes[i];
        struct chunk_thread *thread = &chunk->threads[note.thread];
        struct live_block removed = chunk->block_changes[note.change].removed;
        uint64_t added = -(uint64_t)(note.site != 0);
        if (UNLIKELY(removed.site & added)) {
            chunk->unseen_frees++;
            changes[count++] =
                (struct site_change){removed.size, removed.site, .event = (uint16_t)i};
            bytes -= removed.size;
            overhead -= glibc_block_overhead(removed.size);
            removed = (struct live_block){0};
        }
        uint64_t size = removed.size | ((uint64_t)event->size & added);
        uint32_t site = removed.site | note.site;
        struct last_allocation last = thread->state.last;
        bool is_temporary = ends_temporary(event, removed.site, last) & (removed.site != 0);
        changes[count] = (struct site_change){size, site, (uint16_t)i, added, is_temporary};
        count += site != 0;
        thread->state.last =
            (struct last_allocation){last.address ^ ((last.address ^ event->address) & added),
                                     note.site | (last.site & ~(uint32_t)added)};
        if (UNLIKELY(event->kind == EVENT_REALLOC_FREE)) {
            thread->state.resizing = (struct freed){removed, is_temporary};
            thread->has_resized = true;
        }
        count_size(&chunk->sizes[note.thread], size, added);
        uint64_t block_overhead = glibc_block_overhead(size) & -(uint64_t)(site != 0);
        bytes += (size ^ ~added) - ~added;
        overhead += (block_overhead ^ ~added) - ~added;
        if (UNLIKELY(((int64_t)bytes > top_bytes) & (added != 0))) {
            top_bytes = (int64_t)bytes;
            chunk->top = (struct height){top_bytes, (int64_t)overhead};
            chunk->top_event = i;
        }
    }
    chunk->end = (struct height){(int64_t)bytes, (int64_t)overhead};
    deal_sites(chunk, changes, count);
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
        site->live_bytes += (change.size ^ freed) - freed;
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
