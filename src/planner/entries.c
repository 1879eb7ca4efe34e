/* Proves that nothing but its start leads into the bytes that a function's detour displaces. */
#include "planner/calls.h"
#include "planner/candidates.h"

#include <string.h>

enum { MAX_TABLE_ROWS = 4096 };

static const char needs_no_hook[] = "it needs no hook";

struct check {
    struct candidates *candidates;
    struct map inner_bytes; /* of the detours: the candidate that each belongs to */
};

static void note_entry(const struct check *check, uint64_t address)
{
    struct candidate *candidate = address ? (void *)map_get(&check->inner_bytes, address) : NULL;
    if (candidate)
        candidate->obstacle = "other code jumps into its first bytes";
}

/* Bytes that cannot be decoded count as a branch if they look like one. */
static void examine_mention(void *context, uint64_t place, uint64_t named)
{
    const struct check *check = context;
    const struct executable *executable = check->candidates->executable;
    /* By the byte before, since a function's last byte and its padding can look like a branch. */
    const struct function *function = executable_function_at(executable, place - 1);
    if (function) {
        INSTRUCTION_EACH (executable, function, instruction) {
            if (instruction.end >= place) {
                note_entry(check, instruction.target);
                note_entry(check, instruction.is_padding ? 0 : instruction.data);
                return;
            }
        }
    }
    if (disassembly_may_branch(executable, place, named))
        note_entry(check, named);
}

/* A table of a `switch` has either addresses, or distances from its own start. */
static void examine_table(const struct check *check, uint64_t table, size_t row_size)
{
    const struct executable *executable = check->candidates->executable;
    size_t size;
    const uint8_t *rows = executable_bytes(executable, table, &size);
    for (size_t i = 0; i < MIN(size / row_size, MAX_TABLE_ROWS); i++) {
        uint64_t row = 0;
        memcpy(&row, rows + i * row_size, row_size);
        uint64_t address = row_size == sizeof row ? row : table + (uint64_t)(int32_t)row;
        if (!(executable_rights(executable, address) & PF_X))
            return;
        note_entry(check, address);
    }
}

static void examine_tables(const struct check *check, const struct function *function)
{
    const struct executable *executable = check->candidates->executable;
    bool has_switch = false;
    INSTRUCTION_EACH (executable, function, instruction)
        has_switch |= instruction.flow == FLOW_JUMP && !instruction.target;
    if (!has_switch)
        return;
    INSTRUCTION_EACH (executable, function, instruction) {
        if (instruction.data) {
            examine_table(check, instruction.data, sizeof(uint32_t));
            examine_table(check, instruction.data, sizeof(uint64_t));
        }
    }
}

static bool does_nothing(const struct candidates *candidates, const struct candidate *candidate)
{
    const struct function *function = candidate->function;
    bool is_empty = true;
    INSTRUCTION_EACH (candidates->executable, function, instruction)
        is_empty &= instruction.is_landing_pad || instruction.flow == FLOW_RETURN;
    return is_empty;
}

/* A stub for a function that the allocator does not offer: it returns no block to be recorded. */
static bool only_fails(const struct executable *executable, const struct function *function)
{
    INSTRUCTION_EACH (executable, function, instruction) {
        if (instruction.writes || instruction.writes_by_pointer ||
            instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_CALL ||
            instruction.flow == FLOW_JUMP)
            return false;
    }
    return true;
}

/* A compiler or a linker may give all empty functions one address. */
static bool shares_address(const struct executable *executable, const struct function *function)
{
    ARRAY_EACH (&executable->functions, const struct function, other) {
        if (other->start == function->start && !strstr(other->name, "free") &&
            !strstr(other->name, "dealloc") && strncmp(other->name, "_Zd", 3) != 0)
            return true;
    }
    return false;
}

/* Without its frees, every block of a layer would seem to be leaked. */
static void drop_layers_without_free(struct candidates *candidates)
{
    ARRAY_EACH (&candidates->all, const struct candidate, lost) {
        const char *name = lost->hook.point.name;
        bool is_main =
            !strcmp(name, "free") || !strcmp(name, "_ZdlPv") || !strcmp(name, "__rust_dealloc");
        if (!is_main || !lost->obstacle || lost->obstacle == needs_no_hook)
            continue;
        ARRAY_EACH (&candidates->all, struct candidate, candidate) {
            if (candidate->layer == lost->layer && !candidate->obstacle)
                candidate->obstacle = "its blocks could not be seen to be freed";
        }
    }
}

/* A form that only jumps to another is seen there, as `delete[]` often is. */
static bool is_seen_elsewhere(const struct candidates *candidates,
                              const struct candidate *candidate)
{
    uint8_t places[ARGUMENT_COUNT + 1];
    struct callee callee = calls_follow_shim(candidates->executable, candidate->function, places);
    return callee.function && map_get(&candidates->starts, callee.function->start);
}

void candidates_check_entries(struct candidates *candidates)
{
    const struct executable *executable = candidates->executable;
    struct check check = {.candidates = candidates};
    ARRAY_EACH (&candidates->all, struct candidate, candidate) {
        struct detour *detour = &candidate->hook.detour;
        bool is_empty = does_nothing(candidates, candidate);
        if (is_empty && shares_address(executable, candidate->function))
            candidate->obstacle = "other functions have the same address";
        /* Rust drops such a call only where it inlines the allocator, and that is looked for. */
        else if (is_empty && candidate->layer != LAYER_RUST)
            candidates_note_missing(candidates,
                                    "%s is empty, so the compiler may have dropped its calls",
                                    candidate_name(&candidate->hook.point));
        unsigned size = candidate->hook.point.size;
        if (size && !candidate->is_of_named_allocator && !candidate->obstacle &&
            calls_ignore_argument(executable, candidate->function, size) &&
            !only_fails(executable, candidate->function))
            candidate->obstacle = "it ignores the size, which its callers then need not pass";
        if (!candidate->obstacle)
            candidate->obstacle = detour_plan(executable, candidate->function->start, detour);
        for (size_t i = 1; i < detour->displaced_size; i++)
            require(map_put(&check.inner_bytes, detour->address + i, (uintptr_t)candidate));
    }
    disassembly_find_mentions(executable, &check.inner_bytes, examine_mention, &check);
    ARRAY_EACH (&candidates->all, const struct candidate, candidate)
        examine_tables(&check, candidate->function);
    ARRAY_EACH (&candidates->all, struct candidate, candidate) {
        /* Those that allocate keep their hooks if they can, since suppressions name them. */
        bool is_seen = is_seen_elsewhere(candidates, candidate);
        if (is_seen && candidate->hook.point.action == ENTRY_FREE)
            candidate->obstacle = needs_no_hook;
        if (candidate->obstacle && !is_seen)
            candidates_note_missing(candidates, "%s cannot be hooked, since %s",
                                    candidate_name(&candidate->hook.point), candidate->obstacle);
    }
    drop_layers_without_free(candidates);
    map_deinit(&check.inner_bytes);
}
