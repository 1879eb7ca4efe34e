/*
 * Without symbols, Rust's allocator cannot be found. But its standard library alone frees memory in
 * hundreds of places, so if no such number of calls leads to `free`, the blocks go elsewhere.
 */
#include "planner/calls.h"
#include "planner/candidates.h"

/* A debug build with a wrapper has four functions between a caller and `free`. */
enum { MANY_CALLS = 100, MAX_LAYERS = 6, SHORT_BRANCH_BYTES = 256, PLT_ENTRY_BYTES = 8 };

struct search {
    const struct executable *executable;
    struct map calls;   /* by address that leads to `free`: how often it is named, plus one */
    struct map callers; /* those that the next pass looks for */
    bool has_many;
};

static void add_caller(struct search *search, uint64_t address)
{
    if (!map_get(&search->calls, address))
        require(map_put(&search->calls, address, 1) && map_put(&search->callers, address, true));
}

static bool mentions(const struct executable *executable, const struct function *function,
                     uint64_t address)
{
    INSTRUCTION_EACH (executable, function, instruction) {
        if (instruction.target == address || instruction.data == address)
            return true;
    }
    return false;
}

static void count_mention(void *context, uint64_t place, uint64_t named)
{
    struct search *search = context;
    const struct executable *executable = search->executable;
    const struct function *function = executable_function_at(executable, place);
    /* One byte often looks like a short branch by chance. */
    bool is_near = place - named + SHORT_BRANCH_BYTES < 2 * (uint64_t)SHORT_BRANCH_BYTES;
    if (search->has_many || (is_near && function && !mentions(executable, function, named)))
        return;
    uint64_t count = map_get(&search->calls, named);
    search->has_many = count >= MANY_CALLS;
    require(map_put(&search->calls, named, count + 1));
    if (function)
        add_caller(search, function->start);
    /* The entries of the PLT are no functions of their own. */
    for (uint64_t back = 1; map_get(&executable->imports, named) && back <= PLT_ENTRY_BYTES; back++)
        add_caller(search, place - back);
}

static bool frees_by_hooks(const struct candidates *candidates)
{
    const struct executable *executable = candidates->executable;
    struct search search = {.executable = executable};
    ENTRY_EACH (&executable->imports, import) {
        if (calls_import_frees((const char *)import->value))
            add_caller(&search, import->key);
    }
    ARRAY_EACH (&candidates->all, const struct candidate, candidate) {
        if (candidate->hook.point.action == ENTRY_FREE)
            add_caller(&search, candidate->function->start);
    }
    for (unsigned layer = 0; layer < MAX_LAYERS && !search.has_many; layer++) {
        /* Rust calls through the GOT. */
        ENTRY_EACH (&executable->slots, slot) {
            if (map_get(&search.callers, slot->value))
                add_caller(&search, slot->key);
        }
        struct map watched = search.callers;
        search.callers = (struct map){0};
        disassembly_find_mentions(executable, &watched, count_mention, &search);
        map_deinit(&watched);
    }
    map_deinit(&search.calls);
    map_deinit(&search.callers);
    return search.has_many;
}

void candidates_check_stripped_rust(struct candidates *candidates)
{
    const struct executable *executable = candidates->executable;
    if (!executable_mentions(executable, "library/std/src/") ||
        !executable_mentions(executable, "RUST_BACKTRACE"))
        return;
    /* The calls may also be those of C code. */
    if (frees_by_hooks(candidates))
        candidates->plan->is_stripped_rust = true;
    else
        candidates_note_missing(candidates,
                                "it seems to have a #[global_allocator] of its own, but no symbols "
                                "to find it by; give its debug file with --symbols");
}
