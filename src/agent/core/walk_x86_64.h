/* Walks the calling thread's stack, by cached rules or with the compiler's general unwinder. */
#ifndef AGENT_CORE_WALK_X86_64_H
#define AGENT_CORE_WALK_X86_64_H

#include "agent/core/memo.h"
#include "common/map.h"
#include "protocol/kinds.h"

/* A thread's working memory. It is large, so that small stacks do not have to hold it. */
struct walk {
    struct map code_points; /* this thread's share of the process's, read without a lock */
    uintptr_t readable_low;
    uintptr_t readable_high;

    size_t depth;
    uint32_t locations[MAX_FRAMES]; /* innermost first */
    bool repeatable;                /* `checks` holds every load that the result depends on */
    size_t check_count;
    uint64_t checks[MEMO_MAX_CHECKS];
};

/* `frame` is a hook's frame pointer. Both return false while the daemon is not reading. */
bool walk_stack(struct walk *walk, const uint64_t *frame);
bool walk_stack_generally(struct walk *walk, const uint64_t *frame);

#endif
