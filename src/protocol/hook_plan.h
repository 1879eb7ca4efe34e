/*
 * How to hook an allocator that is part of an executable. The planner (src/planner) works it out
 * from the file, and the agent carries it out. Addresses are those at link time.
 *
 * An agent asks the daemon with FRAME_PLAN. A message waits in that frame's socket, with the
 * program's file and a byte that says whether the user has given --symbols. The answer is a plan.
 */
#ifndef PROTOCOL_HOOK_PLAN_H
#define PROTOCOL_HOOK_PLAN_H

#include "protocol/allocators.h"

enum {
    PLAN_MAX_HOOKS = 256,
    PLAN_MAX_RANGES = 2048,
    PLAN_MAX_DISPLACED = 24,
    PLAN_MAX_MOVED = 64,
    PLAN_MAX_FIXUPS = 8,
};

/* The planner's standard input is the executable, and its output one message with the plan. */
#define PLANNER_FILE "../lib/tapline/tapline-planner"
#define PLANNER_NEAR_PATH "--near-path"
enum { PLANNER_DEBUG_FD = 3, PLANNER_PATIENCE_MS = 10000 };

/* A function's first instructions give way to a jump, and run from another place. */
struct detour {
    uint64_t address;
    uint8_t displaced_size, moved_size, fixup_count;
    uint8_t displaced[PLAN_MAX_DISPLACED];
    /* Does what they did, and goes on in the function. It is right for running at `address`. */
    uint8_t moved[PLAN_MAX_MOVED];
    uint8_t fixups[PLAN_MAX_FIXUPS]; /* the places in it that count from the instruction pointer */
};

struct planned_hook {
    struct entry_point point;
    struct detour detour;
    /* The compiler may have seen which registers the function leaves alone, and rely on that. */
    bool keeps_registers;
    bool is_malloc_first; /* a form of new that first does what malloc, the first hook, does */
    uint8_t old_size;     /* the place of the argument with a resized block's size so far, or 0 */
    uint64_t usable_size; /* the malloc_usable_size for its blocks, or 0 */
};

struct code_range {
    uint64_t start, end;
    bool is_certain; /* a hooked function calls it. Other code only has an allocator's name */
};

struct hook_plan {
    uint64_t version; /* FRAME_VERSION_KEY */
    uint32_t hook_count;
    uint32_t range_count; /* 0 if the allocator's code is not all known */
    bool has_symbols;     /* beside those that it exports */
    bool hooks_malloc;
    bool is_stripped_rust;   /* that seems to use only the hooked functions, which nothing proves */
    bool is_named_allocator; /* jemalloc, tcmalloc or mimalloc */
    uint64_t translate_mib;  /* mallctlnametomib, or 0 */
    uint64_t tls_start, tls_size; /* jemalloc's part of the thread-local variables */
    char missing[400];            /* a warning, unless the hooks see all that there is */
    struct planned_hook hooks[PLAN_MAX_HOOKS];
    struct code_range ranges[PLAN_MAX_RANGES]; /* a named allocator's code, in order */
};

static inline bool hook_plan_is_empty(const struct hook_plan *plan)
{
    return !plan->hook_count && !plan->missing[0] && !plan->is_stripped_rust;
}

/* Whether to look for a debug file. A download is waited for only if there is a sign of need. */
static inline bool hook_plan_wants_symbols(const struct hook_plan *plan, bool are_given)
{
    return !plan->has_symbols && (are_given || !hook_plan_is_empty(plan));
}

/* A message without hooks ends before them. */
static inline size_t hook_plan_size(const struct hook_plan *plan)
{
    return plan->hook_count ? sizeof *plan : offsetof(struct hook_plan, hooks);
}

/* For a plan of `size` bytes from another process. */
bool hook_plan_is_valid(const struct hook_plan *plan, size_t size);
/* NULL if the address is not in the allocator's code. */
const struct code_range *hook_plan_range_at(const struct hook_plan *plan, uint64_t address);

struct plan_request {
    int program, debug_file; /* the second may be -1 */
    bool near_path; /* debug files are looked for beside the program too, not only by build id */
};

/* Runs the planner and waits for it. Not for the agent. False if it fails or takes too long. */
bool hook_plan_make(const struct plan_request *request, struct hook_plan *out);

#endif
