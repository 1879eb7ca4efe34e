/* Where a loaded library keeps things, by its headers in the program's memory. */
#ifndef DAEMON_INSPECT_SCAN_LIBRARY_H
#define DAEMON_INSPECT_SCAN_LIBRARY_H

#include "daemon/inspect/scan/memory.h"
#include "daemon/inspect/scan/spans.h"

struct library {
    struct span code, data;
    /* From each thread pointer. Both are 0 if it has none, or if they are in a block. */
    uint64_t tls_offset, tls_size;
};

/* False if no library starts there. */
bool library_read(const struct memory *memory, uint64_t start, struct library *out);

#endif
