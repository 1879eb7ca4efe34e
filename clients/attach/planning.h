/* Finds out, before the host is touched, whether it has an allocator inside and how to hook that.
 */
#ifndef CLIENTS_ATTACH_PLANNING_H
#define CLIENTS_ATTACH_PLANNING_H

#include "clients/attach/host.h"
#include "clients/symbols/search.h"

/* Sets the host's plan, unless its file cannot be examined. `search` may be NULL. */
void planning_examine(struct host *host, struct debug_search *search);

#endif
