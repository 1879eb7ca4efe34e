#include "protocol/hook_plan.h"

#include "common/array.h"
#include "common/io.h"
#include "common/program.h"
#include "protocol/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6 };

static bool is_valid_hook(const struct planned_hook *hook)
{
    const struct entry_point *point = &hook->point;
    const struct detour *detour = &hook->detour;
    bool is_valid = memchr(point->name, 0, sizeof point->name) && point->block <= MAX_ARGUMENTS &&
                    point->count <= MAX_ARGUMENTS && point->size <= MAX_ARGUMENTS &&
                    hook->old_size <= MAX_ARGUMENTS &&
                    detour->displaced_size <= PLAN_MAX_DISPLACED &&
                    detour->moved_size <= PLAN_MAX_MOVED && detour->fixup_count <= PLAN_MAX_FIXUPS;
    for (size_t i = 0; is_valid && i < detour->fixup_count; i++)
        is_valid = detour->fixups[i] + sizeof(uint32_t) <= detour->moved_size;
    return is_valid;
}

bool hook_plan_is_valid(const struct hook_plan *plan, size_t size)
{
    bool is_valid = size == hook_plan_size(plan) && plan->version == FRAME_VERSION_KEY &&
                    plan->hook_count <= PLAN_MAX_HOOKS &&
                    plan->range_count <= (plan->hook_count ? PLAN_MAX_RANGES : 0) &&
                    memchr(plan->missing, 0, sizeof plan->missing);
    for (size_t i = 0; is_valid && i < plan->hook_count; i++)
        is_valid = is_valid_hook(&plan->hooks[i]);
    return is_valid;
}

const struct code_range *hook_plan_range_at(const struct hook_plan *plan, uint64_t address)
{
    const struct array ranges = {(void *)plan->ranges, .count = plan->range_count};
    size_t before = ARRAY_COUNT_UP_TO(&ranges, struct code_range, start, address);
    return before && address < plan->ranges[before - 1].end ? &plan->ranges[before - 1] : NULL;
}

static pid_t start_planner(const struct plan_request *request, int output)
{
    char planner[PATH_MAX];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid;
    /* Without an environment: no agent is preloaded, and no server of symbols is waited for. */
    bool has_started =
        program_beside("/proc/self/exe", PLANNER_FILE, planner) &&
        posix_spawn_file_actions_adddup2(&actions, request->program, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        (request->debug_file < 0 ? posix_spawn_file_actions_addclose(&actions, PLANNER_DEBUG_FD)
                                 : posix_spawn_file_actions_adddup2(&actions, request->debug_file,
                                                                    PLANNER_DEBUG_FD)) == 0 &&
        posix_spawn(&pid, planner, &actions, NULL,
                    (char *[]){planner, request->near_path ? PLANNER_NEAR_PATH : NULL, NULL},
                    (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return has_started ? pid : -1;
}

bool hook_plan_make(const struct plan_request *request, struct hook_plan *out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t planner = start_planner(request, ends[1]);
    close(ends[1]);
    io_set_timeout(ends[0], SO_RCVTIMEO, PLANNER_PATIENCE_MS);
    ssize_t size = TEMP_FAILURE_RETRY(recv(ends[0], out, sizeof *out, 0));
    close(ends[0]);
    if (planner > 0) {
        if (size < 0)
            kill(planner, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(planner, NULL, 0));
    }
    return size > 0 && hook_plan_is_valid(out, (size_t)size);
}
