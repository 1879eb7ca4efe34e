/*
 * From a heapshot's graph to its figures. The work is apart from the writing of its results, so
 * that the daemon can do it on a copy of a profile, without the session's lock.
 */
#ifndef DECODE_HEAP_ANALYSIS_H
#define DECODE_HEAP_ANALYSIS_H

#include "decode/heap/kept.h"

enum { ANALYSIS_MAX_LINKS = 1 << 15 }; /* those with the most references are kept */
enum { ANALYSIS_LARGE_OBJECTS = 1 << 20 };

struct analysis {
    uint64_t heapshot;
    struct array groups, links, suppressions;
    bool has_more_links;
    struct error failure; /* empty if there was none */
};

/*
 * For a profile that takes no more events. If a large native heapshot is pending, frees the table
 * of live blocks, which no query reads.
 */
void analysis_make_room(struct profile *profile);

/*
 * Takes a copy of a profile, and frees its packed graphs. Groups are merged by their names, so the
 * profile should have its symbols.
 */
void analysis_make(struct profile *copy, const struct heapshot_row *shot, struct analysis *out);
/* Also frees the analysis. The heapshot is no longer pending afterwards. */
void analysis_commit(struct analysis *analysis, struct profile *profile);
/* Does both for every pending heapshot, which may take seconds. `workers` may be NULL. */
void analysis_run_pending(struct profile *profile, struct workers *workers);

/* Sets the groups' unreachable figures. */
void analysis_count_lost(const struct graph *graph, const uint8_t *verdicts,
                         struct heapshot_group *groups, size_t count);

#endif
