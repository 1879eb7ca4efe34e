/*
 * Plans the hooks for an allocator inside an executable: see protocol/hook_plan.h. It is a program
 * of its own because loading Capstone takes a millisecond, and because the file is not trusted.
 */
#include "common/io.h"
#include "common/strings.h"
#include "planner/calls.h"
#include "planner/candidates.h"
#include "protocol/frame.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void add_hooks(const struct candidates *candidates, struct hook_plan *plan)
{
    ARRAY_EACH (&candidates->all, struct candidate, candidate) {
        if (candidate->obstacle)
            continue;
        require(plan->hook_count < PLAN_MAX_HOOKS);
        /* Unlike gcc, Rust's compiler takes every call to change all that the convention allows. */
        candidate->hook.keeps_registers =
            candidate->layer != LAYER_RUST && candidate->hook.point.action != ENTRY_MAP &&
            !calls_unknown_code(candidates->executable, candidate->function);
        const char *name = candidate->hook.point.name;
        bool is_plain_new = candidate->hook.point.action == ENTRY_NEW &&
                            (!strcmp(name, "_Znwm") || !strcmp(name, "_Znam"));
        candidate->hook.is_malloc_first =
            is_plain_new && !strcmp(plan->hooks->point.name, "malloc") &&
            plan->hooks->usable_size && plan->hooks->usable_size == candidate->hook.usable_size;
        plan->hooks[plan->hook_count++] = candidate->hook;
        plan->hooks_malloc |= !strcmp(name, "malloc");
    }
}

/* For what no entry point calls directly: virtual functions, handlers, threads and statistics. */
static bool has_allocators_name(const char *name)
{
    static const char *const parts[] = {"jemalloc",     "tcmalloc",        "TCMalloc",
                                        "SysAllocator", "MallocExtension", "background_thread",
                                        "tsd_cleanup"};
    static const char *const prefixes[] = {"je_", "_rjem_", "tc_", "mi_", "_mi_", "malloc_stats"};
    bool has = false;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        has |= strstr(name, parts[i]) && !string_starts_with(name, "_R");
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        has |= string_starts_with(name, prefixes[i]);
    return has;
}

static void add_ranges(const struct candidates *candidates, struct hook_plan *plan)
{
    const struct executable *executable = candidates->executable;
    struct map certain = {0};
    struct map reached = {0};
    ARRAY_EACH (&executable->functions, const struct function, function) {
        const struct candidate *candidate = candidates_at(candidates, function->start);
        /* tcmalloc maps memory through virtual calls. */
        if ((candidate && candidate->is_of_named_allocator &&
             candidate->hook.point.action != ENTRY_MAP) ||
            strstr(function->name, "SysAllocator"))
            calls_reach(executable, function, UINT32_MAX, &certain);
    }
    require(map_copy(&certain, &reached));
    ARRAY_EACH (&executable->functions, const struct function, function) {
        if (has_allocators_name(function->name) || candidates_at(candidates, function->start))
            calls_reach(executable, function, UINT32_MAX, &reached);
    }
    size_t count = 0;
    struct code_range *last = NULL; /* while the next function may extend it */
    ARRAY_EACH (&executable->functions, const struct function, function) {
        bool is_certain = map_get(&certain, function->start);
        if (!map_get(&reached, function->start)) {
            last = NULL;
        } else if (last && last->is_certain == is_certain) {
            last->end = function->end;
        } else if (count < PLAN_MAX_RANGES) {
            last = &plan->ranges[count++];
            last->start = function->start;
            last->end = function->end;
            last->is_certain = is_certain;
        } else {
            return;
        }
    }
    plan->range_count = (uint32_t)count;
}

int main(int count, char **arguments)
{
    bool near_path = count > 1 && strcmp(arguments[1], PLANNER_NEAR_PATH) == 0;
    static struct executable executable;
    static struct hook_plan plan;
    static struct candidates candidates = {&executable, .plan = &plan};
    int debug_fd = fcntl(PLANNER_DEBUG_FD, F_GETFD) < 0 ? -1 : PLANNER_DEBUG_FD;
    executable_open(&executable, STDIN_FILENO, debug_fd, near_path);
    plan.version = FRAME_VERSION_KEY;
    plan.has_symbols = executable.has_symbols;
    plan.tls_start = executable.jemalloc_tls.st_value;
    plan.tls_size = executable.jemalloc_tls.st_size;
    candidates_find(&candidates);
    if (!executable.has_symbols && !candidates.has_nameless_allocator)
        candidates_check_stripped_rust(&candidates);
    if (candidates.all.count) {
        candidates_check_entries(&candidates);
        candidates_check_inlining(&candidates);
        add_hooks(&candidates, &plan);
    }
    if (plan.hook_count && plan.is_named_allocator)
        add_ranges(&candidates, &plan);
    const struct function *translate = executable_function_named(&executable, "mallctlnametomib");
    plan.translate_mib = translate && !strchr(translate->name, '.') ? translate->start : 0;
    _exit(io_write_all(STDOUT_FILENO, &plan, hook_plan_size(&plan)) < 0);
}
