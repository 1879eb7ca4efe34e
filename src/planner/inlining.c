/*
 * An inlined copy of a function leaves no symbol. But it changes the same variables as the function
 * does, or calls the same helpers, and it is no part of the allocator.
 */
#include "common/strings.h"
#include "planner/calls.h"
#include "planner/candidates.h"

#include <string.h>

enum { HELPER_DEPTH = 4 };

enum trace_kind {
    TRACE_CHANGED, /* a variable that is read and written */
    TRACE_USED,    /* one whose address is taken, to write through */
    TRACE_CALLED,
};

struct trace {
    enum trace_kind kind;
    const char *name; /* of the function that it is a trace of */
};

struct search {
    struct candidates *candidates;
    struct array traces;
    struct map watched;  /* by address: the index of its trace, plus one */
    struct map excluded; /* the allocator's functions, and those that have been examined */
};

/* What these allocators call when their fast paths fail, which is all that gets inlined. */
static const char *const slow_paths[][2] = {{"malloc_default", "malloc"},
                                            {"free_default", "free"},
                                            {"_mi_malloc_generic", "mi_malloc"},
                                            {"_mi_free_generic", "mi_free"}};

static void watch(struct search *search, uint64_t address, struct trace trace)
{
    if (map_get(&search->watched, address))
        return;
    require(array_append(&search->traces, sizeof trace, &trace, 1) &&
            map_put(&search->watched, address, search->traces.count));
}

/* Rust calls through the GOT. */
static void watch_calls(struct search *search, const struct function *callee, const char *name)
{
    watch(search, callee->start, (struct trace){TRACE_CALLED, name});
    ENTRY_EACH (&search->candidates->executable->slots, slot) {
        if (slot->value == callee->start)
            watch(search, slot->key, (struct trace){TRACE_CALLED, name});
    }
}

static bool is_helper(const struct search *search, const struct function *callee,
                      const struct instruction *call)
{
    return callee && !map_get(&search->candidates->starts, callee->start) &&
           !strstr(callee->name, ".cold") && !strstr(callee->name, "error") &&
           !strstr(callee->name, "bad_alloc") &&
           (call->flow == FLOW_JUMP || strstr(callee->name, "alloc") ||
            strstr(callee->name, ".part."));
}

static void watch_function(struct search *search, const struct candidate *candidate)
{
    const struct executable *executable = search->candidates->executable;
    const struct function *function = candidate->function;
    const char *name = candidate_name(&candidate->hook.point);
    bool writes_statics = false;
    bool writes_by_pointer = false;
    INSTRUCTION_EACH (executable, function, instruction) {
        writes_by_pointer |= instruction.writes_by_pointer;
        writes_statics |= instruction.data && instruction.writes;
        if (instruction.data && instruction.writes)
            watch(search, instruction.data, (struct trace){TRACE_CHANGED, name});
    }
    if (writes_statics)
        return;
    INSTRUCTION_EACH (executable, function, instruction) {
        const struct function *callee = calls_callee(executable, function, &instruction).function;
        if (is_helper(search, callee, &instruction))
            watch_calls(search, callee, name);
        else if (writes_by_pointer && instruction.data && !instruction.reads &&
                 executable_rights(executable, instruction.data) & PF_W)
            watch(search, instruction.data, (struct trace){TRACE_USED, name});
    }
}

static void watch_slow_paths(struct search *search)
{
    ARRAY_EACH (&search->candidates->executable->functions, const struct function, function) {
        for (size_t i = 0; i < ARRAY_SIZE(slow_paths); i++) {
            if (strstr(function->name, slow_paths[i][0]) && !strstr(function->name, ".cold"))
                watch_calls(search, function, slow_paths[i][1]);
        }
        /* Not all of their functions are called by an entry point. */
        if (strncmp(function->name + (function->name[0] == '_'), "mi_", 3) == 0)
            require(map_put(&search->excluded, function->start, true));
    }
}

static bool has_trace(const struct executable *executable, const struct function *function,
                      uint64_t address, enum trace_kind kind)
{
    bool mentions = false;
    bool reads = false;
    bool writes = false;
    bool writes_by_pointer = false;
    INSTRUCTION_EACH (executable, function, instruction) {
        bool is_meant = instruction.data == address || instruction.target == address;
        mentions |= is_meant;
        reads |= is_meant && instruction.reads;
        writes |= is_meant && instruction.writes;
        writes_by_pointer |= instruction.writes_by_pointer;
    }
    return kind == TRACE_CHANGED ? reads && writes
                                 : mentions && (kind == TRACE_CALLED || writes_by_pointer);
}

static void examine_mention(void *context, uint64_t place, uint64_t named)
{
    struct search *search = context;
    const struct executable *executable = search->candidates->executable;
    const struct function *function = executable_function_at(executable, place);
    struct trace *trace =
        ARRAY_AT(&search->traces, struct trace, map_get(&search->watched, named) - 1);
    if (!trace->name || !function || map_get(&search->excluded, function->start) ||
        !has_trace(executable, function, named, trace->kind))
        return;
    if (string_starts_with(trace->name, "__rust_"))
        candidates_note_missing(search->candidates, RUST_IS_INLINED);
    else
        candidates_note_missing(search->candidates, "%s has been inlined into some of its callers",
                                trace->name);
    trace->name = NULL;
}

/* The shims of Rust's functions are not hooked, but are part of the allocator too. */
static bool is_shim(const struct function *function)
{
    return strstr(function->name, "__rust_") || strstr(function->name, "__rg_");
}

void candidates_check_inlining(struct candidates *candidates)
{
    /* Its other functions would be taken for callers. */
    if (candidates->has_nameless_allocator)
        return;
    const struct executable *executable = candidates->executable;
    struct search search = {.candidates = candidates};
    ARRAY_EACH (&candidates->all, const struct candidate, candidate) {
        calls_reach(executable, candidate->function, HELPER_DEPTH, &search.excluded);
        if (!candidate->is_of_named_allocator)
            watch_function(&search, candidate);
    }
    ARRAY_EACH (&executable->functions, const struct function, function)
        require(!is_shim(function) || map_put(&search.excluded, function->start, true));
    if (candidates->plan->is_named_allocator)
        watch_slow_paths(&search);
    disassembly_find_mentions(executable, &search.watched, examine_mention, &search);
}
