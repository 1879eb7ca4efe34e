/*
 * An allocator that is linked into a module shares that module's variables, and may map memory
 * outside any hooked call, as when it starts. Symbols tell which of those are the allocator's.
 */
#ifndef DAEMON_INSPECT_SCAN_BUILT_IN_H
#define DAEMON_INSPECT_SCAN_BUILT_IN_H

#include "daemon/inspect/scan/pointers.h"
#include "daemon/sessions/session.h"

/*
 * Removes the scan's root pointers and strays that lie in such memory. Without the lock; it waits
 * for the symbolizer. Failure shows in the writer.
 */
void built_in_remove_roots(struct session *session, struct pointer_scan *scan,
                           const struct roots *roots);

#endif
