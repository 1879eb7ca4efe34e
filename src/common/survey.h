/* Where a process's resident pages are, from its smaps and pagemap. Does not allocate. */
#ifndef COMMON_SURVEY_H
#define COMMON_SURVEY_H

#include "common/procfs/maps.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a mapping looks like to the kernel. Recordings hold these numbers. */
enum survey_area {
    AREA_ANONYMOUS,
    AREA_ARENA, /* the break, or a heap of one of glibc's arenas */
    AREA_STACK,
    AREA_FILE,
    AREA_GLOBALS, /* a module's writable data */
    AREA_SHARED,  /* shared memory, and the kernel's own pages */
    AREA_AGENT,
    AREA_COUNT,
};

struct survey_piece {
    uint64_t address, size, resident_bytes;
    enum survey_area area;
};

typedef void survey_taker(void *context, const struct survey_piece *piece);

/* Too large for a small stack. */
struct survey_buffers {
    struct maps_buffer maps;
    uint64_t pages[2048];
};

/*
 * `folder` is that of a living thread in /proc. Yields the pieces that have resident pages, in
 * address order. The kernel joins neighbouring anonymous mappings whoever made them, so one that is
 * partly resident comes in up to a few hundred pieces.
 *
 * Returns false unless the pieces add up to the kernel's own total, to within a 64th. They do not
 * if the process moved much memory while it was read.
 */
bool survey_process(const char *folder, struct survey_buffers *buffers, survey_taker *take,
                    void *context);

#endif
