/* Reads the stack of a blocked thread from outside, without stopping or waking it. */
#ifndef DAEMON_INSPECT_BLOCKED_STACK_H
#define DAEMON_INSPECT_BLOCKED_STACK_H

#include "daemon/inspect/remote_code.h"
#include "daemon/symbols/jit_naming.h"

struct blocked_stack {
    size_t depth;
    bool is_in_doubt;                /* a frame's size was not known, so its callers may be wrong */
    uint64_t frames[MAX_FRAMES + 2]; /* location keys, innermost first, and perhaps marks */
};

/* With a NULL `jit`, generated code has only its addresses. */
void blocked_stack_read(struct remote_code *code, struct jit_naming *jit, struct task task,
                        const struct task_stop *stop, struct blocked_stack *out);

#endif
