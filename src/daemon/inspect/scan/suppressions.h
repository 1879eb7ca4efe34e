/* Finds which suppressions match a scan's groups, while the modules' files are still at hand. */
#ifndef DAEMON_INSPECT_SCAN_SUPPRESSIONS_H
#define DAEMON_INSPECT_SCAN_SUPPRESSIONS_H

#include "daemon/inspect/scan/callbacks.h"
#include "decode/heap/packed.h"

/*
 * Without the lock. Adds a SUPPRESSION to the session for each match in the heapshot that is being
 * scanned, whose graph is in `writer`. The run's rules are added to those of `callbacks`.
 */
int suppressions_match(struct session *session, struct callbacks *callbacks,
                       const struct graph_writer *writer, struct error *error);

#endif
