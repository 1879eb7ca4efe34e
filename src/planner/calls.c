#include "planner/calls.h"

#include "common/macros.h"

#include <string.h>

enum { MAX_FORWARDING_DEPTH = 4 };

static struct callee by_slot(const struct executable *executable, uint64_t slot)
{
    const char *import = slot ? (const char *)map_get(&executable->imports, slot) : NULL;
    uint64_t address = slot && !import ? map_get(&executable->slots, slot) : 0;
    return (struct callee){executable_function_at(executable, address), import};
}

struct callee calls_callee(const struct executable *executable, const struct function *caller,
                           const struct instruction *instruction)
{
    uint64_t target = instruction->target;
    if (instruction->flow < FLOW_BRANCH || instruction->flow > FLOW_JUMP ||
        (target >= caller->start && target < caller->end))
        return (struct callee){0};
    if (!target)
        return by_slot(executable, instruction->data);
    const struct function *function = executable_function_at(executable, target);
    if (function && function->name[0])
        return (struct callee){.function = function};
    /* It may be an entry of the PLT. */
    struct instruction first;
    if (disassembly_read(executable, target, &first) && first.is_landing_pad)
        disassembly_read(executable, first.end, &first);
    return first.flow == FLOW_JUMP && first.data ? by_slot(executable, first.data)
                                                 : (struct callee){.function = function};
}

/* Breadth first. Stops and returns true at a call of unknown code, if that is what is asked. */
static bool visit_callees(const struct executable *executable, const struct function *first,
                          unsigned depth, struct map *reached, bool seeks_unknown)
{
    struct visit {
        const struct function *function;
        unsigned depth;
    } visit = {first, depth};
    struct array queue = {0};
    if (depth == UINT32_MAX && map_get(reached, first->start))
        return false;
    require(map_put(reached, first->start, true) && array_append(&queue, sizeof visit, &visit, 1));
    bool is_found = false;
    for (size_t i = 0; i < queue.count && !is_found; i++) {
        visit = *ARRAY_AT(&queue, struct visit, i);
        if (!visit.depth)
            break;
        INSTRUCTION_EACH (executable, visit.function, instruction) {
            struct callee callee = calls_callee(executable, visit.function, &instruction);
            bool is_indirect = instruction.flow == FLOW_CALL && !instruction.target;
            is_found |= seeks_unknown && (callee.import || is_indirect);
            if (callee.function && !map_get(reached, callee.function->start))
                require(map_put(reached, callee.function->start, true) &&
                        array_append(&queue, sizeof visit,
                                     &(struct visit){callee.function, visit.depth - 1}, 1));
        }
    }
    array_deinit(&queue);
    return is_found;
}

void calls_reach(const struct executable *executable, const struct function *function,
                 unsigned depth, struct map *reached)
{
    visit_callees(executable, function, depth, reached, false);
}

bool calls_unknown_code(const struct executable *executable, const struct function *function)
{
    struct map reached = {0};
    bool is_found = visit_callees(executable, function, UINT32_MAX, &reached, true);
    map_deinit(&reached);
    return is_found;
}

/* NULL if it is none. */
static const struct entry_point *imported_point(const char *import)
{
    for (size_t id = 0; import && id < FAMILY_COUNT; id++) {
        const struct entry_family *family = &entry_families[id];
        for (const struct entry_point *point = family->points;
             point < family->points + family->count; point++) {
            bool is_meant = id == FAMILY_RUST ? strstr(import, point->name) != NULL
                                              : strcmp(import, point->name) == 0;
            if (is_meant)
                return point;
        }
    }
    return NULL;
}

bool calls_import_frees(const char *import)
{
    const struct entry_point *point = imported_point(import);
    return point && point->action == ENTRY_FREE;
}

static bool is_recorded(struct callee callee, const struct map *hooked)
{
    if (callee.function)
        return map_get(hooked, callee.function->start);
    const struct entry_point *point = imported_point(callee.import);
    return point && (point->size || point->action == ENTRY_FREE);
}

/* Nothing in the code says so, and what follows such a call belongs to another path. */
static bool never_returns(struct callee callee)
{
    static const char *const parts[] = {"throw",
                                        "abort",
                                        "panic",
                                        "_fail",
                                        "terminate",
                                        "_Unwind_Resume",
                                        "__cxa_call_unexpected",
                                        "alloc_error"};
    const char *name = callee.function ? callee.function->name : callee.import;
    for (size_t i = 0; name && i < ARRAY_SIZE(parts); i++) {
        if (strstr(name, parts[i]) && !strstr(name, "nothrow"))
            return true;
    }
    return false;
}

/* A search through the paths of one function. Each path carries one bit. */
struct paths {
    struct array pending;
    struct map seen;
};

static void paths_add(struct paths *paths, uint64_t address, bool bit)
{
    uint64_t key = address << 1 | bit;
    if (!map_get(&paths->seen, key))
        require(map_put(&paths->seen, key, true) &&
                array_append(&paths->pending, sizeof key, &key, 1));
}

static bool paths_next(struct paths *paths, uint64_t *address, bool *bit)
{
    if (!paths->pending.count)
        return false;
    uint64_t key = *ARRAY_AT(&paths->pending, uint64_t, --paths->pending.count);
    *address = key >> 1;
    *bit = key & 1;
    return true;
}

/* Within the function. */
static void paths_follow(struct paths *paths, const struct function *function,
                         const struct instruction *instruction, bool bit)
{
    if (instruction->flow <= FLOW_CALL && instruction->end < function->end)
        paths_add(paths, instruction->end, bit);
    if (instruction->flow != FLOW_CALL && instruction->target >= function->start &&
        instruction->target < function->end)
        paths_add(paths, instruction->target, bit);
}

static void paths_deinit(struct paths *paths)
{
    array_deinit(&paths->pending);
    map_deinit(&paths->seen);
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static bool forwards(const struct executable *executable, const struct function *function,
                     const struct map *hooked, unsigned depth)
{
    struct paths paths = {0};
    paths_add(&paths, function->start, false);
    bool does = depth > 0;
    bool has_source = false;
    bool is_null;
    for (uint64_t address; does && paths_next(&paths, &address, &is_null);) {
        struct instruction instruction;
        does = disassembly_read(executable, address, &instruction);
        struct callee callee = calls_callee(executable, function, &instruction);
        /* gcc moves the paths that throw out of the function. */
        bool is_cold = callee.function && strstr(callee.function->name, ".cold");
        bool is_source = is_recorded(callee, hooked) ||
                         (callee.function && !never_returns(callee) && !is_cold &&
                          forwards(executable, callee.function, hooked, depth - 1));
        has_source |= is_source;
        bool ends = is_source || is_cold || never_returns(callee);
        bool leaves = instruction.flow != FLOW_CALL &&
                      (callee.function || callee.import ||
                       (instruction.flow == FLOW_JUMP && !instruction.target));
        does &= ends || (!leaves && (instruction.flow != FLOW_RETURN || is_null));
        if (!ends || instruction.flow == FLOW_BRANCH)
            paths_follow(&paths, function, &instruction,
                         instruction.result ? instruction.result == RESULT_ZEROED : is_null);
    }
    paths_deinit(&paths);
    return does && has_source;
}

bool calls_always_forward(const struct executable *executable, const struct function *function,
                          const struct map *hooked)
{
    return forwards(executable, function, hooked, MAX_FORWARDING_DEPTH);
}

bool calls_sometimes_forward(const struct executable *executable, const struct function *function,
                             const struct map *hooked)
{
    struct map reached = {0};
    calls_reach(executable, function, 2, &reached);
    bool does = false;
    ENTRY_EACH (&reached, entry) {
        const struct function *caller = executable_function_at(executable, entry->key);
        INSTRUCTION_EACH (executable, caller, instruction) {
            /* A function's address may be loaded once for several calls. */
            does |= is_recorded(calls_callee(executable, caller, &instruction), hooked) ||
                    is_recorded(by_slot(executable, instruction.data), hooked);
        }
    }
    map_deinit(&reached);
    return does;
}

struct callee calls_follow_shim(const struct executable *executable,
                                const struct function *function, uint8_t places[ARGUMENT_COUNT + 1])
{
    uint8_t holds[INSTRUCTION_REGISTERS] = {0}; /* by register: the argument that it has */
    for (unsigned place = 1; place <= ARGUMENT_COUNT; place++)
        holds[place] = (uint8_t)place;
    memset(places, 0, ARGUMENT_COUNT + 1);
    INSTRUCTION_EACH (executable, function, instruction) {
        if (instruction.flow == FLOW_JUMP) {
            for (uint8_t place = ARGUMENT_COUNT; place; place--)
                places[holds[place]] = holds[place] ? place : 0;
            return calls_callee(executable, function, &instruction);
        }
        if (!instruction.only_sets_registers)
            break;
        if (instruction.set_register)
            holds[instruction.set_register] = holds[instruction.copy_from];
    }
    return (struct callee){0};
}

/* With `if_passed_on`, it counts as a use to leave the function with the argument in its place. */
static bool uses_argument(const struct executable *executable, const struct function *function,
                          unsigned place, bool if_passed_on)
{
    struct paths paths = {0};
    paths_add(&paths, function->start, false);
    unsigned bit = 1U << (place - 1);
    bool is_used = false;
    for (uint64_t address; !is_used && paths_next(&paths, &address, &(bool){false});) {
        struct instruction instruction;
        if (!disassembly_read(executable, address, &instruction)) {
            is_used = if_passed_on;
            break;
        }
        bool leaves = instruction.flow >= FLOW_BRANCH && instruction.flow <= FLOW_JUMP &&
                      (instruction.target < function->start || instruction.target >= function->end);
        is_used = instruction.arguments_read & bit || (if_passed_on && leaves);
        if (!(instruction.arguments_written & bit) && instruction.flow != FLOW_CALL)
            paths_follow(&paths, function, &instruction, false);
    }
    paths_deinit(&paths);
    return is_used;
}

bool calls_use_argument(const struct executable *executable, const struct function *function,
                        unsigned place)
{
    return uses_argument(executable, function, place, false);
}

bool calls_ignore_argument(const struct executable *executable, const struct function *function,
                           unsigned place)
{
    return !uses_argument(executable, function, place, true);
}
