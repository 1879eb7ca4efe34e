/* Keeps a sanitizer that is loaded behind the agent, as gcc's are, from being misled by the hooks.
 */
#ifndef AGENT_NATIVE_SANITIZERS_H
#define AGENT_NATIVE_SANITIZERS_H

#include <stdbool.h>

/* Whether ThreadSanitizer gets the calls that the hooks on locks make. */
bool sanitizers_watch_locks(void);

#endif
