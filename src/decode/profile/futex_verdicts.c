/* A futex serves locks and idle threads alike. The function that waits on it says which it is. */
#include "decode/profile/locks.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <fnmatch.h>

enum verdict { UNSURE, IS_LOCK, IS_IDLE };
enum { FRAMES_TO_READ = 3 };

static const struct {
    const char *pattern;
    enum verdict verdict;
} rules[] = {
    {"*Mutex*::lock_contended*", IS_LOCK},
    {"*RwLock*::*_contended*", IS_LOCK},
    {"*Condvar*::wait*", IS_IDLE},
    {"*::park*", IS_IDLE},
    {"*Once*::call*", IS_IDLE},
    {"*Once*::wait*", IS_IDLE},
    {"*__atomic_futex_*", IS_IDLE},
    {"*__atomic_wait*", IS_IDLE},
    {"g_cond_wait*", IS_IDLE},
};

static enum verdict judge_function(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
        if (fnmatch(rules[i].pattern, function, 0) == 0)
            return rules[i].verdict;
    }
    return UNSURE;
}

/* Notes where each place's symbols begin. */
static void index_symbols(struct profile *profile, struct futex_verdicts *verdicts)
{
    const struct array *symbols = &profile->stacks->symbols;
    while (verdicts->symbols_seen < symbols->count) {
        uint64_t place = ARRAY_AT(symbols, struct symbol_row, verdicts->symbols_seen++)->place;
        if (!map_get(&verdicts->by_place, place))
            profile_map_put(profile, &verdicts->by_place, place, verdicts->symbols_seen);
    }
}

static enum verdict judge_location(const struct profile *profile,
                                   const struct futex_verdicts *verdicts, uint64_t id)
{
    const struct stacks *stacks = profile->stacks;
    const struct location_row *location =
        TABLE_ROW(&stacks->locations, struct location_row, id - 1);
    const struct module_row *module =
        location ? TABLE_ROW(&stacks->modules, struct module_row, location->module - 1) : NULL;
    if (!module)
        return UNSURE;
    uint64_t place = stacks_place(module->key, location->offset);
    enum verdict verdict = UNSURE;
    const struct symbol_row *symbol;
    for (uint64_t index = map_get(&verdicts->by_place, place) - 1;
         !verdict && (symbol = TABLE_ROW(&stacks->symbols, struct symbol_row, index)) &&
         symbol->place == place;
         index++)
        verdict = judge_function(texts_get(profile, symbol->function));
    return verdict;
}

static enum verdict judge_stack(const struct profile *profile,
                                const struct futex_verdicts *verdicts, uint64_t stack)
{
    enum verdict verdict = UNSURE;
    const struct stack_row *row;
    for (int depth = 0; !verdict && depth < FRAMES_TO_READ &&
                        (row = TABLE_ROW(&profile->stacks->stacks, struct stack_row, stack - 1));
         depth++, stack = row->caller)
        verdict = judge_location(profile, verdicts, row->location);
    return verdict;
}

void futex_verdicts_apply(struct profile *profile, struct locks *locks)
{
    struct map by_stack = {0};
    ARRAY_EACH (&locks->waiters, struct lock_waiter_row, waiter) {
        if (ARRAY_AT(&locks->locks, struct lock_row, waiter->link.lock - 1)->type != LOCK_FUTEX)
            continue;
        index_symbols(profile, &locks->verdicts);
        uint64_t known = map_get(&by_stack, waiter->stack);
        enum verdict verdict = known ? (enum verdict)(known - 1)
                                     : judge_stack(profile, &locks->verdicts, waiter->stack);
        map_put(&by_stack, waiter->stack, verdict + 1U);
        waiter->is_idle =
            verdict ? verdict == IS_IDLE : 2 * waiter->seemed_idle >= waiter->contentions;
    }
    map_deinit(&by_stack);
}
