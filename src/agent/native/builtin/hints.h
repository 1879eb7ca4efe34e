/* Tells, in microseconds, that most programs have no allocator inside and so need no plan. */
#ifndef AGENT_NATIVE_BUILTIN_HINTS_H
#define AGENT_NATIVE_BUILTIN_HINTS_H

#include <stdbool.h>

/* From the program's dynamic symbols. It makes no system call, and works before the agent starts.
 */
bool hints_in_memory(void);
/* From the names of its other symbols. From inside the agent. */
bool hints_in_file(void);

#endif
