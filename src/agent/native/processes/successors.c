#include "agent/native/processes/successors.h"

#include "agent/core/session.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "agent/native/processes/confinement.h"
#include "agent/native/processes/environment.h"
#include "agent/native/processes/following.h"
#include "common/clock.h"
#include "common/program.h"
#include "common/strings.h"

#include <unistd.h>

struct announcement {
    const struct successor *successor;
    uint64_t pid, flags;
};

static void find_obstacle(void *argument)
{
    struct successor *successor = argument;
    static PER_IMAGE char found[PATH_MAX]; /* under the lock; a thread's stack may be too small */
    definitions_lock();
    const char *path = successor->search_path ? found : successor->path;
    bool exists =
        successor->search_path ? program_find(successor->path, found) : access(path, F_OK) == 0;
    const char *hiding = !exists ? NULL
                         : environment_names_other_run(successor->variables)
                             ? "belongs to a nested 'tapline run'"
                         : agent_settings.attached ? following_obstacle(path)
                         : access(agent_path(), R_OK) < 0
                             ? "cannot read the agent's file, as after a change of user or root"
                             : program_privilege_obstacle(path);
    successor->obstacle = hiding || !exists || agent_settings.attached ? hiding
                          : program_is_loader(path)                    ? NULL
                                                    : program_linkage_obstacle(path);
    successor->flags = hiding ? EXEC_HIDES_DESCENDANTS : 0;
    successor->takes_agent = exists && !successor->obstacle;
    definitions_unlock();
    if (successor->obstacle)
        definitions_warn(false, 0, "%s was run but not profiled: it %s", successor->path,
                         successor->obstacle);
}

/* As ldd does. No code of the program runs then. */
static bool only_asks_loader(const struct successor *successor)
{
    char *const *arguments = successor->arguments;
    return environment_has(successor->variables, "LD_TRACE_LOADED_OBJECTS=") ||
           (program_is_loader(successor->path) && arguments && arguments[0] &&
            (!arguments[1] || strcmp(arguments[1], "--verify") == 0 ||
             strcmp(arguments[1], "--list") == 0 || strcmp(arguments[1], "--version") == 0));
}

size_t successor_prepare(struct successor *successor)
{
    if (confinement_is_fatal())
        return environment_restored_size(successor->variables);
    thread_ensure_started();
    if ((agent_settings.attached && !following_goes_on()) || !session_is_open() ||
        !(agent_settings.children || (successor->replaces_image && session_is_this_process())))
        return 0;
    if (successor->path && !only_asks_loader(successor)) {
        successor->since_ns = clock_now_ns();
        thread_run_inside(find_obstacle, successor);
    }
    if (agent_settings.attached && successor->path && !successor->takes_agent)
        return 0;
    return environment_restored_size(successor->variables);
}

static void put(void *argument)
{
    const struct announcement *announcement = argument;
    const struct successor *successor = announcement->successor;
    static PER_IMAGE char text[2 * (NAME_MAX + 1)];
    const char *slash = strrchr(successor->path, '/');
    definitions_lock();
    size_t size = string_copy(text, NAME_MAX + 1, slash ? slash + 1 : successor->path) + 1;
    size += string_copy(text + size, NAME_MAX + 1, successor->obstacle ? successor->obstacle : "");
    struct event event = {
        .kind = EVENT_EXEC,
        .field = {announcement->pid, successor->since_ns, successor->flags | announcement->flags},
        .text = text,
        .text_size = size};
    if (!definitions_put(&event))
        atomic_fetch_add(&agent_control->lost_events, 1);
    definitions_unlock();
}

void successor_announce(const struct successor *successor, pid_t pid, uint64_t flags)
{
    if (successor->since_ns)
        thread_run_inside(put, &(struct announcement){successor, (uint64_t)pid, flags});
}

void successors_give_up(const char *name, const char *cause)
{
    struct successor unknown = {name, .obstacle = cause};
    if (agent_settings.children)
        side_stack_run(put, &(struct announcement){&unknown, .flags = EXEC_HIDES_DESCENDANTS});
}
