/* The .debug_frame of each module in which a walk has met code without .eh_frame. */
#ifndef AGENT_CORE_STACKS_DEBUG_FRAMES_H
#define AGENT_CORE_STACKS_DEBUG_FRAMES_H

#include "agent/core/modules/module_files.h"
#include "agent/core/modules/modules.h"

/* With the definitions lock. `id` is the module's in events. Its file is read at the first call. */
struct unwind_rule debug_frames_rule(uint64_t id, struct module_head head, uintptr_t pc);

#endif
