/* The memory outside the heap in which a program may keep pointers. */
#ifndef DAEMON_INSPECT_SCAN_ROOTS_H
#define DAEMON_INSPECT_SCAN_ROOTS_H

#include "daemon/inspect/scan/freeze.h"
#include "daemon/inspect/scan/memory.h"
#include "protocol/kinds/graph.h"

struct root_range {
    uint64_t start, end;
    enum root_kind kind;
    uint64_t base;  /* what offsets in it are counted from */
    char name[64];  /* a file's or a thread's */
    bool in_libc;   /* where malloc keeps its own lists */
    uint64_t *copy; /* its contents, where the image lacks them */
};

/* Memory that the program has mapped, or taken from the break. */
struct own_mapping {
    uint64_t start, end, stack;
};

struct roots {
    struct array own_mappings;    /* in order; set by the caller */
    struct array mappings;        /* all of them, as struct remote_mapping */
    struct array thread_pointers; /* of the threads whose thread-local variables are roots */
    struct array ranges;          /* they may have blocks in them */
    struct array dead; /* those below threads' stack pointers, in order; blocks may hold them */
    bool skipped_some, skipped_shared;
    bool has_unknown_threads; /* their memory is not laid out as common/glibc says */
    struct array unforked;    /* ranges of which a child gets no copy */
    struct array regions;     /* those that the program has registered */
};

/* For a scan of an image, before the program is stopped. */
int roots_list_unforked(pid_t pid, struct roots *out);
bool roots_add_region(struct roots *roots, uint64_t start, uint64_t size);
/* While it is stopped: makes roots of the unforked ranges or of the regions, as they are now. */
int roots_copy(struct memory *program, const struct array *ranges, struct roots *roots);

/*
 * `image` is the pid that `memory` reads, or 0 for the program itself. With `heap_is_unknown`, the
 * allocator's memory counts too. 0 or a negative errno.
 */
int roots_find(const struct freeze *freeze, pid_t image, struct memory *memory,
               bool heap_is_unknown, struct roots *out);
void roots_deinit(struct roots *roots);

#endif
