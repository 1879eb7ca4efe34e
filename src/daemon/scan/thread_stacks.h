/* Finds the stacks that glibc has made for threads, wherever the kernel has joined their mappings.
 */
#ifndef DAEMON_SCAN_THREAD_STACKS_H
#define DAEMON_SCAN_THREAD_STACKS_H

#include "common/ptrace/remote.h"
#include "daemon/scan/memory.h"

/* The stack and the thread-local storage lie between these two. */
struct thread_stack {
    uint64_t start, control_block;
};

/* Whether `address` has a control block. `start` is then 0 if that names no stack. */
bool thread_stacks_read(const struct memory *memory, uint64_t address, struct thread_stack *out);

/*
 * Adds to `found`, an array of struct thread_stack, those in an anonymous mapping that have a
 * guard, whether or not their threads have ended. False when out of memory.
 */
bool thread_stacks_find(struct memory *memory, const struct array *mappings,
                        const struct remote_mapping *mapping, struct array *found);

#endif
