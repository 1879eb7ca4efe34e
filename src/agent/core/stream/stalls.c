#include "agent/core/stream/stalls.h"

#include "common/clock.h"
#include "protocol/codec.h"

/* The first lets one hiccup pass. The second lets a slow daemon read what came before sampling. */
#define DEBT_TO_SAMPLE_NS (100 * NS_PER_MS)
#define DEBT_TO_DROP_NS (500 * NS_PER_MS)
/* A nap asks for no more than this. Whatever took longer stopped the program itself. */
#define MAX_NAP_NS (20 * NS_PER_MS)
#define RETRY_PERIOD_NS NS_PER_MS
#define REVIEW_PERIOD_NS (20 * NS_PER_MS)
#define MAX_SAMPLE_BYTES (UINT64_C(1) << 40)

enum { FIRST_SAMPLE_BYTES = 64 << 10, SPARSER = 8, MIN_BLOCKS_IN_A_SAMPLE = 32 };
/* Sampling is no remedy where fewer than one event in this many is an allocation. */
enum { MAX_EVENTS_FOR_AN_ALLOCATION = 8 };

THREAD_LOCAL bool stalls_are_waived;

static THREAD_LOCAL uint64_t retry_ns, review_ns;
static PER_IMAGE _Atomic uint64_t counted_until_ns;
static PER_IMAGE _Atomic uint64_t paid_off_ns; /* when the share will have covered all waits */

/* Returns the value from before. */
static uint64_t raise_to(_Atomic uint64_t *value, uint64_t least)
{
    uint64_t old = atomic_load(value);
    while (old < least && !atomic_compare_exchange_weak(value, &old, least))
        continue;
    return old;
}

static uint64_t share_ppm(void)
{
    return MAX(agent_settings.max_stall_ppm, 1);
}

uint64_t stalls_count(struct shared_control *control, uint64_t since_ns)
{
    uint64_t now_ns = clock_now_ns();
    /* Or the thread's next events would have its tick from before the wait. */
    atomic_store(&control->solo, 0);
    if (stalls_are_waived)
        return now_ns;
    /* Threads that wait at the same time count once. */
    uint64_t counted_ns = raise_to(&counted_until_ns, now_ns);
    since_ns = MAX(since_ns, counted_ns);
    if (since_ns >= now_ns)
        return now_ns;
    uint64_t waited_ns = MIN(now_ns - since_ns, MAX_NAP_NS);
    atomic_fetch_add(&control->stalled_ns, waited_ns);
    raise_to(&paid_off_ns, now_ns - waited_ns);
    atomic_fetch_add(&paid_off_ns, waited_ns * SETTINGS_ALL_PPM / share_ppm());
    return now_ns;
}

struct traffic {
    uint64_t events;
    uint64_t allocations, bytes; /* of those that were recorded at the present rate */
};

static struct traffic read_traffic(const uint8_t *block, size_t size, uint64_t sample_bytes)
{
    struct traffic traffic = {0};
    struct codec codec = {0};
    struct event event = {0};
    uint64_t picked_at = agent_settings.sample_bytes;
    const uint8_t *end = block + size;
    while (end - block > CODEC_SLACK && (block = codec_get(&codec, block, end, &event))) {
        traffic.events++;
        picked_at = event.kind == EVENT_PICK ? event.field[PICK_SAMPLE_BYTES] : picked_at;
        bool is_native = event.kind == EVENT_ALLOC || event.kind == EVENT_REALLOC;
        if (picked_at == sample_bytes && (is_native || event.kind == EVENT_OBJECT)) {
            traffic.allocations++;
            traffic.bytes += event.field[is_native ? ALLOC_SIZE : OBJECT_SIZE];
        }
    }
    return traffic;
}

static void thin_if_that_helps(struct shared_control *control, const uint8_t *block, size_t size)
{
    uint64_t thinned = atomic_load(&control->thinned_bytes);
    uint64_t present = thinned ? thinned : agent_settings.sample_bytes;
    struct traffic traffic = read_traffic(block, size, present);
    if (present >= MAX_SAMPLE_BYTES || !traffic.allocations ||
        traffic.allocations * MAX_EVENTS_FOR_AN_ALLOCATION < traffic.events)
        return;
    uint64_t next = MAX(present * SPARSER, FIRST_SAMPLE_BYTES);
    while (next < MAX_SAMPLE_BYTES &&
           next / MIN_BLOCKS_IN_A_SAMPLE < traffic.bytes / traffic.allocations)
        next *= 2;
    /* In this order, since whoever sees one of the three goes on to read those before it. */
    atomic_compare_exchange_strong(&control->thinned_from_ns, &(uint64_t){0},
                                   clock_now_ns() - control->start_ns);
    atomic_compare_exchange_strong(&control->thinned_bytes, &thinned, next);
    atomic_fetch_or(&control->mode, MODE_THINNED);
}

bool stalls_allow(struct shared_control *control, const uint8_t *block, size_t size)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = atomic_load(&paid_off_ns);
    if (stalls_are_waived || share_ppm() >= SETTINGS_ALL_PPM || due_ns <= now_ns)
        return true;
    uint64_t debt_ns = (due_ns - now_ns) / SETTINGS_ALL_PPM * share_ppm();
    if (debt_ns > DEBT_TO_SAMPLE_NS && now_ns >= review_ns) {
        review_ns = now_ns + REVIEW_PERIOD_NS;
        thin_if_that_helps(control, block, size);
    }
    if (debt_ns <= DEBT_TO_DROP_NS || agent_settings.patient)
        return true;
    atomic_store(&control->dropped_for_share, true);
    retry_ns = now_ns + RETRY_PERIOD_NS;
    return false;
}

bool stalls_just_refused(void)
{
    if (retry_ns && (stalls_are_waived || clock_now_ns() >= retry_ns))
        retry_ns = 0;
    return retry_ns;
}
