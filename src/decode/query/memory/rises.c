#include "decode/query/memory/rises.h"

#include "common/macros.h"

enum {
    MIN_RECORDS = 3,
    /* A leak under a fluctuating load shows in the least that was held in each of these spans. */
    SPANS = 4,
    MAX_GAP_STEPS = 2,
    /* Growth that has slowed by more than this from one third to the next is levelling off. */
    MAX_SLOWING = 4,
};

void rises_fill_gaps(uint64_t *bytes, size_t steps)
{
    size_t empty = 0;
    for (size_t step = 0; step < steps; step++)
        empty += !bytes[step];
    /* A site that is often empty is so of its own accord. */
    for (size_t step = 1, held = 0; step < steps && empty * 3 <= steps; step++) {
        if (!bytes[step])
            continue;
        bool is_gap = step - held - 1 <= MAX_GAP_STEPS && bytes[held] <= bytes[step];
        for (size_t between = held + 1; is_gap && between < step; between++)
            bytes[between] = bytes[held];
        held = step;
    }
}

static bool is_in_last_third(size_t step, size_t steps)
{
    return step * 3 >= (steps - 1) * 2;
}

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
    return rises >= MIN_RECORDS && is_in_last_third(latest, steps) && is_record ? first : steps;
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

/* As a cache does that comes ever closer to being full. */
static bool levels_off(const uint64_t *bytes, size_t steps)
{
    size_t third = steps / 3;
    const uint64_t *last = bytes + steps - 1;
    for (const uint64_t *at = last - 2 * third; at < last; at++) {
        if (at[1] < at[0])
            return false;
    }
    return *last - *(last - third) < (*(last - third) - *(last - 2 * third)) / MAX_SLOWING;
}

bool rises_find(const uint64_t *bytes, size_t steps, struct rise *out)
{
    size_t first = steps >= 2 * (size_t)SPANS && has_rising_floor(bytes, steps)
                       ? 0
                       : find_steady_rise(bytes, steps);
    if (first == steps || levels_off(bytes, steps))
        return false;
    while (first + 2 < steps && bytes[first + 1] == bytes[first])
        first++;
    *out = (struct rise){first, steps - 1};
    return true;
}

bool rises_find_before_shutdown(const uint64_t *bytes, size_t steps, struct rise *out)
{
    size_t top = 0;
    for (size_t step = 0; step < steps; step++)
        top = bytes[step] > bytes[top] ? step : top;
    if (!is_in_last_third(top, steps) || bytes[steps - 1] > bytes[top] / 2)
        return false;
    while (top + 1 < steps && bytes[top + 1] == bytes[top])
        top++;
    /* What fills only late is the working memory of the program's last phase. */
    return rises_find(bytes, top + 1, out) && out->first * 2 < top;
}
