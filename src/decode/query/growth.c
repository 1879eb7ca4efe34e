/* The section `growth`: the sites whose live bytes keep rising from one detailed snapshot on. */
#include "common/keyed.h"
#include "decode/query/alloc.h"
#include "decode/query/groups.h"
#include "decode/query/report.h"
#include "decode/query/timeline.h"

#include <stdlib.h>

enum {
    MAX_STEPS = TIMELINE_SNAPSHOTS / TIMELINE_DETAIL_EVERY + 1,
    MIN_RECORDS = 3,
    /* A leak under a fluctuating load shows in the least that was held in each of these spans. */
    SPANS = 4,
};

struct trend {
    const struct group *now;
    uint64_t bytes[MAX_STEPS];
    uint64_t growth_bytes, since_ns;
};

struct history {
    size_t steps;
    uint64_t time_ns[MAX_STEPS];
    struct keyed trends;
};

/* The first step from which on the site never shrinks, if it has often and lately grown since. */
static size_t find_steady_rise(const uint64_t *bytes, size_t steps)
{
    size_t first = steps - 1;
    size_t rises = 0;
    size_t latest = 0;
    for (size_t step = steps - 1; step && bytes[step - 1] <= bytes[step]; step--) {
        if (bytes[step - 1] == bytes[step])
            continue;
        first = step - 1;
        latest = rises++ ? latest : step;
    }
    uint64_t earlier_most = 0;
    for (size_t step = 0; step < first; step++)
        earlier_most = MAX(bytes[step], earlier_most);
    /* The rising edge of a sawtooth passes all other tests. */
    bool is_record = bytes[steps - 1] / 2 >= earlier_most || bytes[first] >= earlier_most;
    return rises >= MIN_RECORDS && latest * 3 >= (steps - 1) * 2 && is_record ? first : steps;
}

static bool has_rising_floor(const uint64_t *bytes, size_t steps)
{
    uint64_t previous_least = 0;
    uint64_t previous_most = 0;
    uint64_t early_most = 0;
    for (size_t span = 0; span < SPANS; span++) {
        uint64_t least = UINT64_MAX;
        uint64_t most = 0;
        for (size_t step = span * steps / SPANS; step < (span + 1) * steps / SPANS; step++) {
            least = MIN(bytes[step], least);
            most = MAX(bytes[step], most);
        }
        if (span && (least <= previous_least || most <= previous_most))
            return false;
        early_most = span == 1 ? most : early_most;
        previous_least = least;
        previous_most = most;
    }
    return previous_least > early_most;
}

static void judge(const struct history *history, struct trend *trend)
{
    size_t steps = history->steps;
    size_t first = steps >= 2 * (size_t)SPANS && has_rising_floor(trend->bytes, steps)
                       ? 0
                       : find_steady_rise(trend->bytes, steps);
    if (first == steps)
        return;
    while (first + 2 < steps && trend->bytes[first + 1] == trend->bytes[first])
        first++;
    trend->growth_bytes = trend->bytes[steps - 1] - trend->bytes[first];
    trend->since_ns = history->time_ns[first];
}

/* A site that no snapshot has cannot have risen often, so only those in one get a trend. */
static void add_step(struct history *history, struct groups *groups, bool is_now)
{
    ARRAY_EACH (&groups->rows, const struct group, group) {
        struct trend *trend = is_now ? keyed_find(&history->trends, sizeof *trend, group->key)
                                     : keyed_reach(&history->trends, sizeof *trend, group->key);
        groups->query->out_of_memory |= !trend && !is_now;
        if (!trend)
            continue;
        trend->bytes[history->steps] = group->sum.value[TIMELINE_BYTES];
        trend->now = is_now ? group : NULL;
    }
}

static int by_growth(const void *first, const void *second)
{
    const struct trend *a = first;
    const struct trend *b = second;
    int result = COMPARE(b->growth_bytes, a->growth_bytes);
    return result ? result : COMPARE(a->now->key, b->now->key);
}

static void add_suspect(const struct history *history, const struct groups *now,
                        const struct trend *trend, cJSON *item)
{
    const struct sample *sum = &trend->now->sum;
    uint64_t span_ns = history->time_ns[history->steps - 1] - trend->since_ns;
    names_add_frame(item, names_caller(now->query->names, sum->stack));
    groups_add_identity(now, item, sum);
    json_add_u64(item, "growth_bytes", trend->growth_bytes);
    json_add_u64(item, "since_ns", trend->since_ns);
    double rate = span_ns ? (double)trend->growth_bytes * 1e9 / (double)span_ns : 0x1p64;
    json_add_u64(item, "bytes_per_second", rate < 0x1p64 ? (uint64_t)rate : JSON_UNKNOWN);
    json_add_u64(item, "live_count", sum->value[TIMELINE_COUNT]);
    json_add_u64(item, "live_bytes", sum->value[TIMELINE_BYTES]);
}

static void add(struct query *query, cJSON *report)
{
    if (!alloc_is_measured(query->profile) || timeline_now(query->profile).heap_is_unknown)
        return;
    struct timeline_point points[TIMELINE_MAX_POINTS];
    size_t count = timeline_points(query->profile, points);
    struct history history = {0};
    struct groups groups = {0};
    for (const struct timeline_point *point = points; point < points + count; point++) {
        if (point->kind != POINT_DETAILED)
            continue;
        groups_deinit(&groups);
        groups = (struct groups){query, &timeline_source, BY_STACK, TIMELINE_BYTES,
                                 .subject = point->subject};
        groups_collect(&groups);
        add_step(&history, &groups, point->subject == TIMELINE_NOW);
        history.time_ns[history.steps++] = point->time_ns;
    }

    size_t suspects = 0;
    ARRAY_EACH (&history.trends.rows, struct trend, trend) {
        if (trend->now)
            judge(&history, trend);
        if (trend->growth_bytes)
            *ARRAY_AT(&history.trends.rows, struct trend, suspects++) = *trend;
    }
    if (suspects)
        qsort(history.trends.rows.items, suspects, sizeof(struct trend), by_growth);
    cJSON *out = json_add_object(report, "growth");
    json_add_u64(out, "site_count", suspects);
    cJSON *list = json_add_array(out, "sites");
    for (size_t i = 0; i < suspects && i < query->limit; i++)
        add_suspect(&history, &groups, ARRAY_AT(&history.trends.rows, struct trend, i),
                    json_add_object(list, NULL));
    groups_deinit(&groups);
    keyed_deinit(&history.trends);
}

static const struct report_section growth_section = {"growth", 27, true, add};
REGISTER(report_sections, growth_section);
