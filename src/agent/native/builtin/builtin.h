/*
 * Hooks an allocator that is part of the executable. The program calls that directly, so the first
 * instructions of its functions are replaced by jumps, as a plan says (protocol/hook_plan.h).
 */
#ifndef AGENT_NATIVE_BUILTIN_BUILTIN_H
#define AGENT_NATIVE_BUILTIN_BUILTIN_H

#include "common/io.h"
#include "protocol/attach.h"

/*
 * Receives the first message of an attach, and prepares the hooks of its plan. The client writes
 * the jumps afterwards, while all threads are stopped.
 */
void builtin_receive_attach(int socket, struct io_extras *extras);
void builtin_list_patches(struct attach_request *request);

bool builtin_hooks_malloc(void);
/* Whether any blocks come from an allocator in the program. */
bool builtin_has_hooks(void);
bool builtin_is_allocator_code(uintptr_t address);

#endif
