/*
 * Locations in generated code. A JIT compiler uses an address again for other code, which must get
 * a location of its own. The agent notices that from a new line in the perf map, or else from the
 * bytes at the address. It reads no names: see protocol/kinds/jit.h.
 */
#ifndef AGENT_CORE_STACKS_JIT_CODE_H
#define AGENT_CORE_STACKS_JIT_CODE_H

#include "agent/core/agent.h"

/* These two need the definitions lock. `pc` is in no module. */
bool jit_code_holds(uintptr_t pc);
/* 0 on failure. */
uint32_t jit_code_location(uintptr_t pc);

/* Comes before any use of what is known of generated code. May raise modules_epoch. */
void jit_code_check(void);

#endif
