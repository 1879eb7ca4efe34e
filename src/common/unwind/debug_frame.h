/*
 * A module's .debug_frame, which describes code as .eh_frame does but is not loaded with it. It is
 * copied, since a mapped file may shrink. Takes memory only through arrays, so the agent can use
 * it.
 */
#ifndef COMMON_UNWIND_DEBUG_FRAME_H
#define COMMON_UNWIND_DEBUG_FRAME_H

#include "common/array.h"
#include "common/cursor.h"

/* All zeros is an empty one. */
struct debug_frame {
    struct array bytes;
    struct array functions; /* in the order of their addresses */
};

/* What a function's FDE and CIE hold after their headers. */
struct debug_frame_entry {
    uint64_t start;
    struct cursor cie, instructions;
};

/*
 * `first_page` is that of the loaded module. Leaves `frames` empty if the file is of another
 * build, or if its section is missing, compressed or of no use.
 */
void debug_frame_load(struct debug_frame *frames, int fd, const uint8_t *first_page);
/* Fills `functions` from `bytes`. */
void debug_frame_index(struct debug_frame *frames);
/* `address` is as in the file, without the module's bias. */
bool debug_frame_find(const struct debug_frame *frames, uint64_t address,
                      struct debug_frame_entry *out);
void debug_frame_deinit(struct debug_frame *frames);

#endif
