/* Where a process's resident pages are, from its smaps and pagemap. Does not allocate. */
#ifndef COMMON_SURVEY_H
#define COMMON_SURVEY_H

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
    char text[16384];
    uint64_t pages[2048];
};

/*
 * `folder` is /proc/PID. Yields the pieces that have resident pages, in address order, and returns
 * whether it read them all. The kernel joins neighbouring anonymous mappings whoever made them, so
 * one that is partly resident comes in up to a few hundred pieces.
 */
bool survey_process(const char *folder, struct survey_buffers *buffers, survey_taker *take,
                    void *context);

#endif
