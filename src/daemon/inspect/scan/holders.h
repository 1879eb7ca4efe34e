/* Names what holds each root of a scan: a variable, or else its range of memory. */
#ifndef DAEMON_INSPECT_SCAN_HOLDERS_H
#define DAEMON_INSPECT_SCAN_HOLDERS_H

#include "daemon/inspect/scan/pointers.h"
#include "daemon/sessions/session.h"

/* Writes the roots to the scan's writer. Without the lock; it waits for the symbolizer. */
void holders_write(struct session *session, const struct pointer_scan *scan,
                   const struct roots *roots);

#endif
