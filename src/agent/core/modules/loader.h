/* What the dynamic loader knows, read without waiting for it. Safe in a signal handler. */
#ifndef AGENT_CORE_MODULES_LOADER_H
#define AGENT_CORE_MODULES_LOADER_H

#include "common/glibc/loader.h"

/* Before any other. Finds what it needs in the loader, and may be repeated. */
void loader_find(void);
/* False if this glibc is not as we know it, so that no module is ever found. */
bool loader_is_understood(void);
/* NULL if they could not be found. */
struct glibc_loader_locks *loader_locks(void);

/* The module that `address` lies in. `out` may be NULL. */
bool loader_module_at(const void *address, struct glibc_found_object *out);
/* Whether a module that is in the loader's list has been relocated, as far as can be told. */
bool loader_has_finished(const void *address, struct glibc_found_object *out);

/* Says whether the loader's calls of free reach loader_await_readers. */
void loader_set_frees_are_seen(bool are_seen);
/* Waits until no thread can still be reading a link map that the loader has taken off its list. */
void loader_await_readers(void);
/* For a thread that has jumped out of the agent, perhaps from such a read. */
void loader_abandon(void);

#endif
