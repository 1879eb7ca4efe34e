/* Reads the memory of a process that is held still, or of its image, in ascending order. */
#ifndef DAEMON_INSPECT_SCAN_MEMORY_H
#define DAEMON_INSPECT_SCAN_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MEMORY_PAGE = 4096, MEMORY_WINDOW = 256 << 10, MEMORY_PAGES_AT_ONCE = 8192 };

struct memory {
    int fd, pagemap;
    _Atomic uint64_t *heartbeat; /* the agent's; whoever waits for the scan watches it */
    uint64_t unreadable_bytes;
    bool gone; /* the process has ended */

    uint64_t start, end; /* of the window */
    uint64_t words[MEMORY_WINDOW / sizeof(uint64_t)];
    uint64_t first_page, page_count;
    uint64_t pages[MEMORY_PAGES_AT_ONCE];
};

/* NULL with errno set on failure. */
struct memory *memory_open(pid_t pid, _Atomic uint64_t *heartbeat);
void memory_close(struct memory *memory);

bool memory_read(const struct memory *memory, uint64_t address, void *out, size_t size);
/* Makes the window start at `address` and end by `limit`. It is empty if nothing can be read. */
void memory_fill(struct memory *memory, uint64_t address, uint64_t limit);
/* Whether the page is a guard region: a part of a mapping that holds nothing, and faults. */
bool memory_is_guard(struct memory *memory, uint64_t address);
/* Narrows the range to its first run of pages that were ever touched. False if there is none. */
bool memory_find_touched(struct memory *memory, uint64_t *start, uint64_t *end);

#endif
