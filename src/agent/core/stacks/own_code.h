/* Says what lies at an address of this process that may be garbage. */
#ifndef AGENT_CORE_STACKS_OWN_CODE_H
#define AGENT_CORE_STACKS_OWN_CODE_H

#include "agent/core/agent.h"
#include "common/unwind/code_reader.h"

/* Needs no lock, and never faults. */
bool own_code_read(uintptr_t address, void *out, size_t size);

/* The rest needs the definitions lock. */
bool own_code_is_executable(uintptr_t address, bool is_expected);
/* `pc` itself, unless it is in a second mapping of a module's code: see code_ranges_original. */
uintptr_t own_code_original(uintptr_t pc);
extern INTERNAL const struct code_reader own_code_reader;

#endif
