/* Tells the daemon which allocating functions each place in the code has called. */
#ifndef AGENT_CORE_STACKS_CALLEES_H
#define AGENT_CORE_STACKS_CALLEES_H

#include <stdint.h>

/* From inside the agent. `name` must stay where it is, since it is known by its address. */
void callees_note(uint32_t location, const char *name);

#endif
