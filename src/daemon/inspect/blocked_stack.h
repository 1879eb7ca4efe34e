/* Reads the stack of a blocked thread from outside, without stopping or waking it. */
#ifndef DAEMON_INSPECT_BLOCKED_STACK_H
#define DAEMON_INSPECT_BLOCKED_STACK_H

#include "common/procfs/tasks.h"
#include "decode/profile/profile.h"

/* What has been read of one process's modules. All zeros is an empty one. */
struct remote_code {
    struct array modules;
};

struct blocked_stack {
    size_t depth;
    bool is_in_doubt;                /* a frame's size was not known, so its callers may be wrong */
    uint64_t frames[MAX_FRAMES + 1]; /* location keys, innermost first, and perhaps a mark */
};

/* Notes which modules are loaded, and where. Reads nothing from the process. */
void remote_code_follow(struct remote_code *code, const struct profile *profile);
void blocked_stack_read(struct remote_code *code, struct task task, const struct task_stop *stop,
                        struct blocked_stack *out);
void remote_code_deinit(struct remote_code *code);

#endif
