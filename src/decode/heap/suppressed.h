/* Takes what a heapshot's suppressions hide out of its leaks. */
#ifndef DECODE_HEAP_SUPPRESSED_H
#define DECODE_HEAP_SUPPRESSED_H

#include "decode/heap/graph.h"
#include "decode/profile/memory/heapshots.h"

/* Adds the heapshot's rows to an array of struct suppression_row. False when out of memory. */
bool suppressed_list(const struct profile *profile, const struct heapshot_row *shot,
                     struct array *rows);

/*
 * Gives VERDICT_SUPPRESSED to the lost objects that a row matches, and to all lost ones that they
 * lead to. Each is counted in one row. What a fork inherited gets VERDICT_INHERITED instead, since
 * it is not the child's leak. False when out of memory.
 */
bool suppressed_judge(const struct profile *profile, const struct heapshot_row *shot,
                      const struct graph *graph, uint8_t *verdicts, struct array *rows);

#endif
