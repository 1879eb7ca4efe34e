/* Finds the stacks of threads, living or not, however the kernel has joined their mappings. */
#ifndef DAEMON_INSPECT_SCAN_THREAD_STACKS_H
#define DAEMON_INSPECT_SCAN_THREAD_STACKS_H

#include "common/map.h"
#include "common/ptrace/remote.h"
#include "daemon/inspect/scan/memory.h"

struct thread_stacks {
    /* Set by the caller. */
    struct memory *memory;
    const struct array *mappings;
    uint64_t tls_size;

    struct map starts; /* by control block; the stack and thread-local storage lie in between */
    bool out_of_memory;
};

/* Whether `address` has a control block. `start` is then that of its stack, or 0 if it names none.
 */
bool thread_stacks_read(const struct thread_stacks *stacks, uint64_t address, uint64_t *start);

/* Adds those that glibc has on its lists: every stack that is in use or kept for the next thread.
 */
void thread_stacks_add_listed(struct thread_stacks *stacks);
/* Adds those in an anonymous mapping that lie above a guard, as stacks that a program made may. */
void thread_stacks_add_guarded(struct thread_stacks *stacks, const struct remote_mapping *mapping);

#endif
