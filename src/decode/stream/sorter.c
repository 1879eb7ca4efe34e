#include "decode/stream/sorter.h"

#include "common/ring.h"
#include "decode/stream/decoding.h"

/* In events. A window is what is decoded at a time: for few workers, it should stay in the cache.
 */
enum { SMALL_WINDOW = 8192, WINDOW_FOR_EACH_WORKER = 32768, MAX_WINDOW = 262144, MIN_QUOTA = 32 };

/* A slice is one worker's task. It is sorted in pieces, by an index below the tick's bits. */
enum { SLICE_EVENTS = 2048, INDEX_BITS = 12, MAX_PIECE = 1 << INDEX_BITS, MAX_DIGIT_BITS = 11 };

/* Each slice searches every lane, which with more than this would cost more than it saves. */
enum { MAX_LANES = 1024 };

/* With less waiting, the daemon is keeping up, and a second worker would only take from the
 * program. */
enum { MIN_BYTES_FOR_TWO = 1 << 20 };

#define MAX_PIECE_TICKS (UINT64_C(1) << (63 - INDEX_BITS))

/* A place between two events of a batch. */
struct place {
    uint32_t heap, other;
};

struct sorted_lane {
    struct lane *lane;
    struct packed_batch decoded; /* with ticks for times */
    size_t quota;
    uint64_t next_tick; /* of the first event that is not decoded, or UINT64_MAX */
    struct place end;   /* of what belongs to this window */
    bool damaged;
};

struct slice {
    struct heap_tally tallies[HEAP_KINDS];
    uint64_t last_ns;
};

struct window {
    struct sorter_job *job;
    struct workers *sharing; /* NULL if they are too few to share a step */
    struct sorted_lane *lanes;
    size_t lane_count;
    uint64_t first_tick, last_tick, slice_ticks;
    struct slice *slices;
    struct packed_batch *slots, *sorted;
};

static uint64_t next_tick_of(const struct lane *lane)
{
    return lane->consumed < lane->bytes.count
               ? codec_peek_time(&lane->codec, ARRAY_AT(&lane->bytes, uint8_t, lane->consumed))
               : UINT64_MAX;
}

static void drop_front(struct packed_batch *batch, struct place end)
{
    batch->heap_count -= end.heap;
    batch->other_count -= end.other;
    memmove(batch->heap, batch->heap + end.heap, batch->heap_count * sizeof *batch->heap);
    memmove(batch->others, batch->others + end.other, batch->other_count * sizeof *batch->others);
    for (size_t i = 0; i < batch->other_count; i++)
        batch->positions[i] = batch->positions[end.other + i] - end.heap;
}

static uint64_t tick_before(const struct packed_batch *batch, struct place place)
{
    uint64_t heap = place.heap ? batch->heap[place.heap - 1].time : 0;
    uint64_t other = place.other ? batch->others[place.other - 1].time : 0;
    return MAX(heap, other);
}

static struct place end_of(const struct packed_batch *batch)
{
    return (struct place){(uint32_t)batch->heap_count, (uint32_t)batch->other_count};
}

static void decode_lane(void *context, size_t index)
{
    const struct window *window = context;
    struct sorted_lane *sorted = &window->lanes[index];
    /* Copies, since the next lane's are in the same cache lines. */
    struct lane lane = *sorted->lane;
    struct packed_batch decoded = sorted->decoded;
    if (sorted->end.heap || sorted->end.other)
        drop_front(&decoded, sorted->end);
    const uint8_t *start = lane.bytes.items;
    const uint8_t *in = decode_events(&decoded, sorted->quota, &lane.codec, start + lane.consumed,
                                      start + lane.bytes.count, window->job->cut);
    lane.consumed = in ? (size_t)(in - start) : lane.bytes.count;
    sorted->damaged |= !in;
    sorted->next_tick = MAX(next_tick_of(&lane), tick_before(&decoded, end_of(&decoded)));
    sorted->decoded = decoded;
    *sorted->lane = lane;
}

/* The place after the events up to the tick, looking no further than `end`. */
static struct place place_after(const struct packed_batch *batch, struct place end, uint64_t tick)
{
    struct array heap = {batch->heap, .count = end.heap};
    struct array others = {batch->others, .count = end.other};
    return (struct place){(uint32_t)ARRAY_COUNT_UP_TO(&heap, struct heap_event, time, tick),
                          (uint32_t)ARRAY_COUNT_UP_TO(&others, struct event, time, tick)};
}

/* The window ends before the earliest event that is not decoded. Returns whether it is the last. */
static bool close_window(struct window *window)
{
    uint64_t limit = window->job->cut + 1;
    size_t limiting = 0;
    for (size_t i = 0; i < window->lane_count; i++) {
        if (window->lanes[i].next_tick < limit) {
            limit = window->lanes[i].next_tick;
            limiting = i + 1;
        }
    }
    window->first_tick = UINT64_MAX;
    window->last_tick = 0;
    packed_clear(window->sorted);
    for (size_t i = 0; i < window->lane_count; i++) {
        const struct packed_batch *decoded = &window->lanes[i].decoded;
        struct place end = i < limiting ? place_after(decoded, end_of(decoded), limit)
                           : limit      ? place_after(decoded, end_of(decoded), limit - 1)
                                        : (struct place){0};
        window->lanes[i].end = end;
        window->sorted->heap_count += end.heap;
        window->sorted->other_count += end.other;
        if (end.heap)
            window->first_tick = MIN(window->first_tick, decoded->heap->time);
        if (end.other)
            window->first_tick = MIN(window->first_tick, decoded->others->time);
        window->last_tick = MAX(window->last_tick, tick_before(decoded, end));
    }
    return !limiting;
}

/* The latest fine time before the place, as far as it can matter to the events from `tick` on. */
static uint64_t fine_time_before(const struct tick_scale *scale, const struct packed_batch *batch,
                                 struct place place, uint64_t tick)
{
    uint64_t coarse_ns = tick_to_ns(scale, tick, EVENT_ALLOC);
    while (place.other--) {
        const struct event *event = &batch->others[place.other];
        uint64_t time_ns = tick_to_ns(scale, event->time, event->kind);
        if (!has_coarse_time(event->kind) || time_ns < coarse_ns)
            return time_ns;
    }
    return 0;
}

/* Where one slice's events go. */
struct output {
    struct packed_batch batch;
    struct heap_tally *tallies;
    size_t first_heap;
    struct tick_scale scale;
    uint64_t time_ns;
};

/* A source is the address of a heap event, or that of another event plus one. */
ALWAYS_INLINE void emit(struct output *out, uintptr_t source)
{
    if (LIKELY(!(source & 1))) {
        const struct heap_event *event = (const struct heap_event *)source;
        struct heap_event *copy = &out->batch.heap[out->batch.heap_count++];
        uint64_t time_ns = tick_to_ns(&out->scale, event->time, EVENT_ALLOC);
        prefetch_to_write(copy, PACKED_PREFETCH_BYTES);
        *copy = *event;
        copy->time = out->time_ns = MAX(out->time_ns, time_ns);
        struct event plain;
        heap_event_unpack(event, &plain);
        heap_tally_add(out->tallies, &plain);
        return;
    }
    struct event *event = packed_next(&out->batch);
    *event = *(const struct event *)(source - 1);
    uint64_t time_ns = tick_to_ns(&out->scale, event->time, event->kind);
    event->time = out->time_ns = MAX(out->time_ns, time_ns);
    out->batch.positions[out->batch.other_count++] =
        (uint32_t)(out->first_heap + out->batch.heap_count);
}

struct piece {
    size_t count;
    uint64_t first_tick;
    uintptr_t sources[MAX_PIECE];
    uint64_t keys[2][MAX_PIECE];
};

/* By radix, which mispredicts no branch. Equal ticks keep their order. */
static void sort_piece(struct piece *piece, uint64_t ticks, struct output *output)
{
    unsigned bits = ticks > 1 ? 64 - (unsigned)__builtin_clzll(ticks - 1) : 0;
    unsigned passes = (bits + MAX_DIGIT_BITS - 1) / MAX_DIGIT_BITS;
    size_t count = piece->count;
    for (unsigned pass = 0; pass < passes; pass++) {
        unsigned digit_bits = (bits + passes - 1) / passes;
        unsigned shift = INDEX_BITS + pass * digit_bits;
        uint64_t mask = (1U << digit_bits) - 1;
        const uint64_t *from = piece->keys[pass % 2];
        uint64_t *to = piece->keys[(pass + 1) % 2];
        uint32_t starts[1 << MAX_DIGIT_BITS];
        memset(starts, 0, sizeof *starts << digit_bits);
        for (size_t i = 0; i < count; i++)
            starts[from[i] >> shift & mask]++;
        for (uint32_t digit = 0, sum = 0; digit <= mask; digit++) {
            sum += starts[digit];
            starts[digit] = sum - starts[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & mask]++] = from[i];
    }
    struct output out = *output;
    const uint64_t *keys = piece->keys[passes % 2];
    for (size_t i = 0; i < count; i++)
        emit(&out, piece->sources[keys[i] % MAX_PIECE]);
    *output = out;
    piece->count = 0;
}

/* Adds events until the piece is full, and returns where it stopped. */
static struct place add_to_piece(struct piece *piece, const struct packed_batch *batch,
                                 struct place from, struct place to)
{
    size_t count = piece->count;
    uint64_t first_tick = piece->first_tick;
    for (;;) {
        size_t heap_end = from.other < to.other ? batch->positions[from.other] : to.heap;
        heap_end = MIN(heap_end, from.heap + (MAX_PIECE - count));
        for (; from.heap < heap_end; from.heap++, count++) {
            const struct heap_event *event = &batch->heap[from.heap];
            piece->sources[count] = (uintptr_t)event;
            piece->keys[0][count] = (event->time - first_tick) << INDEX_BITS | count;
        }
        if (from.other == to.other || count == MAX_PIECE)
            break;
        const struct event *event = &batch->others[from.other++];
        piece->sources[count] = (uintptr_t)event + 1;
        piece->keys[0][count] = (event->time - first_tick) << INDEX_BITS | count;
        count++;
    }
    piece->count = count;
    return from;
}

/* Fills in where each lane's events up to the tick end, and returns how many those are in all. */
static size_t find_places(const struct window *window, uint64_t tick, struct place *places)
{
    size_t count = 0;
    for (size_t i = 0; i < window->lane_count; i++) {
        places[i] = place_after(&window->lanes[i].decoded, window->lanes[i].end, tick);
        count += places[i].heap + places[i].other;
    }
    return count;
}

static struct output start_output(const struct window *window, uint64_t tick, struct place *places)
{
    const struct sorter_job *job = window->job;
    struct output out = {.scale = job->scale, .time_ns = job->time_ns};
    size_t first_other = 0;
    for (size_t i = 0; i < window->lane_count; i++) {
        const struct sorted_lane *lane = &window->lanes[i];
        places[i] = tick ? place_after(&lane->decoded, lane->end, tick - 1) : (struct place){0};
        out.first_heap += places[i].heap;
        first_other += places[i].other;
        uint64_t time_ns = fine_time_before(&job->scale, &lane->decoded, places[i], tick);
        out.time_ns = MAX(out.time_ns, time_ns);
    }
    out.batch = packed_view(window->sorted, out.first_heap, first_other);
    return out;
}

static void sort_slice(void *context, size_t index)
{
    const struct window *window = context;
    struct place from[MAX_LANES];
    struct place to[MAX_LANES];
    struct piece piece;
    piece.count = 0;
    piece.first_tick = window->first_tick + index * window->slice_ticks;
    uint64_t left = MIN(window->slice_ticks, window->last_tick - piece.first_tick + 1);
    struct output out = start_output(window, piece.first_tick, from);
    struct slice slice = {0};
    out.tallies = slice.tallies;
    size_t done = out.first_heap + (size_t)(out.batch.others - window->sorted->others);

    for (uint64_t ticks; left; left -= ticks, piece.first_tick += ticks) {
        /* Only the events of a single tick can be too many for a piece, and they need no sort. */
        size_t count;
        ticks = MIN(left, MAX_PIECE_TICKS);
        while ((count = find_places(window, piece.first_tick + ticks - 1, to)) - done > MAX_PIECE &&
               ticks > 1)
            ticks /= 2;
        done = count;
        for (size_t i = 0; i < window->lane_count; i++) {
            while (from[i].heap < to[i].heap || from[i].other < to[i].other) {
                if (piece.count == MAX_PIECE)
                    sort_piece(&piece, ticks, &out);
                from[i] = add_to_piece(&piece, &window->lanes[i].decoded, from[i], to[i]);
            }
        }
        if (piece.count)
            sort_piece(&piece, ticks, &out);
    }
    slice.last_ns = out.time_ns;
    window->slices[index] = slice;
}

static void sort_window(struct window *window)
{
    struct sorter_job *job = window->job;
    uint64_t span = window->last_tick - window->first_tick;
    window->slice_ticks = span / (packed_count(window->sorted) / SLICE_EVENTS + 1) + 1;
    size_t count = span / window->slice_ticks + 1;
    workers_each(window->sharing, count, sort_slice, window);
    for (const struct slice *slice = window->slices; slice < window->slices + count; slice++) {
        job->time_ns = MAX(job->time_ns, slice->last_ns);
        for (size_t kind = 0; kind < HEAP_KINDS; kind++) {
            struct heap_tally *sum = &window->sorted->tallies[kind];
            sum->count_and_bytes += slice->tallies[kind].count_and_bytes;
            sum->sizes |= slice->tallies[kind].sizes;
        }
    }
}

static size_t waiting_bytes(const struct lane *lane)
{
    return lane->bytes.count - lane->consumed;
}

static void drop_batches(struct sorter *sorter)
{
    packed_deinit(&sorter->decoded);
    for (size_t slot = 0; slot < SORTER_SLOTS; slot++)
        packed_deinit(&sorter->sorted[slot]);
    sorter->capacity = 0;
}

/* Gives each lane a share of the window that follows how much it has waiting. */
static bool prepare(struct sorter *sorter, const struct sorter_job *job,
                    const struct workers *sharing)
{
    size_t window =
        sharing ? MIN(workers_size(sharing) * WINDOW_FOR_EACH_WORKER, MAX_WINDOW) : SMALL_WINDOW;
    size_t total_bytes = 0;
    sorter->lanes.count = 0;
    ARRAY_EACH (job->lanes, struct lane, lane) {
        if (next_tick_of(lane) > job->cut)
            continue;
        total_bytes += waiting_bytes(lane);
        if (sorter->lanes.count == MAX_LANES ||
            !array_append(&sorter->lanes, sizeof(struct sorted_lane),
                          &(struct sorted_lane){.lane = lane}, 1))
            return false;
    }
    size_t capacity = window + MIN_QUOTA * sorter->lanes.count;
    if (capacity > sorter->capacity) {
        drop_batches(sorter);
        capacity += capacity / 8;
        bool fits = packed_init(&sorter->decoded, capacity);
        for (size_t slot = 0; slot < SORTER_SLOTS; slot++)
            fits &= packed_init(&sorter->sorted[slot], capacity);
        if (!fits ||
            !array_reserve(&sorter->slices, sizeof(struct slice), capacity / SLICE_EVENTS + 1))
            return false;
        sorter->capacity = capacity;
    }
    size_t used = 0;
    ARRAY_EACH (&sorter->lanes, struct sorted_lane, lane) {
        lane->quota = MIN_QUOTA + window * waiting_bytes(lane->lane) / MAX(total_bytes, 1);
        lane->decoded = packed_view(&sorter->decoded, used, used);
        used += lane->quota;
    }
    return true;
}

static void sort_windows(void *context, struct ring *ring)
{
    struct window *window = context;
    window->sorted = window->slots;
    for (bool is_last = false; !is_last;) {
        workers_each(window->sharing, window->lane_count, decode_lane, window);
        is_last = close_window(window);
        if (!packed_count(window->sorted))
            continue;
        sort_window(window);
        window->sorted = &window->slots[ring_pass(ring)];
    }
}

static void deliver_window(void *context, size_t slot)
{
    const struct window *window = context;
    window->job->sink.take(window->job->sink.context, &window->slots[slot]);
}

bool sorter_run(struct sorter *sorter, struct sorter_job *job)
{
    struct workers *sharing =
        workers_size(job->workers) >= PACKED_MIN_WORKERS ? job->workers : NULL;
    if (!prepare(sorter, job, sharing))
        return false;
    struct window window = {job,
                            sharing,
                            sorter->lanes.items,
                            sorter->lanes.count,
                            .slices = sorter->slices.items,
                            .slots = sorter->sorted};
    size_t waiting = 0;
    ARRAY_EACH (&sorter->lanes, const struct sorted_lane, lane)
        waiting += waiting_bytes(lane->lane);
    /* Workers that share each step have none to spare for taking the steps side by side. */
    ring_run(sharing || waiting < MIN_BYTES_FOR_TWO ? NULL : job->workers,
             (struct ring_ends){SORTER_SLOTS, sort_windows, deliver_window, &window});
    ARRAY_EACH (&sorter->lanes, const struct sorted_lane, lane)
        job->damaged |= lane->damaged;
    return true;
}

void sorter_deinit(struct sorter *sorter)
{
    array_deinit(&sorter->lanes);
    array_deinit(&sorter->slices);
    drop_batches(sorter);
}
