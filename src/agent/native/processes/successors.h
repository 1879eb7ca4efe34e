/* Tells the daemon which programs this process runs, so that it can tell which opened no session.
 */
#ifndef AGENT_NATIVE_PROCESSES_SUCCESSORS_H
#define AGENT_NATIVE_PROCESSES_SUCCESSORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct successor {
    const char *path;
    bool search_path;
    bool replaces_image;
    char *const *arguments;
    char *const *variables;

    /* Set by successor_prepare. */
    uint64_t since_ns; /* 0 if the program is not to be profiled */
    const char *obstacle;
    uint64_t flags;   /* of EXEC */
    bool takes_agent; /* it has been examined, and has no obstacle */
};

/* Before it is run. Returns environment_restored_size, or 0 to leave its variables as they are. */
size_t successor_prepare(struct successor *successor);
/* `flags` are those of EXEC. */
void successor_announce(const struct successor *successor, pid_t pid, uint64_t flags);
/* From inside the agent: for programs that cannot be followed at all. */
void successors_give_up(const char *name, const char *cause);

#endif
