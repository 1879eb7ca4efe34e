/* The memory outside the heap in which a program may keep pointers. */
#ifndef DAEMON_SCAN_ROOTS_H
#define DAEMON_SCAN_ROOTS_H

#include "daemon/scan/freeze.h"
#include "daemon/scan/memory.h"
#include "protocol/kinds/graph.h"

struct root_range {
    uint64_t start, end;
    enum root_kind kind;
    uint64_t base;     /* what offsets in it are counted from */
    char name[64];     /* a file's or a thread's */
    bool in_libc;      /* where malloc keeps its own lists */
    bool not_in_image; /* a child does not get it, so it is read from the program itself */
};

struct roots {
    struct array ranges; /* they may have blocks in them */
    bool skipped_some;
};

/* With `heap_is_unknown`, the allocator's memory counts too. 0 or a negative errno. */
int roots_find(const struct freeze *freeze, const struct memory *memory, bool heap_is_unknown,
               struct roots *out);

#endif
