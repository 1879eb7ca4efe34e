/* The graphs that a profile keeps with its heapshots. */
#ifndef DECODE_HEAP_KEPT_H
#define DECODE_HEAP_KEPT_H

#include "decode/heap/graph.h"
#include "decode/profile/memory/heapshots.h"

/* graph_deinit is due even if this fails. */
int heapshots_unpack(const struct profile *profile, const struct heapshot_row *shot,
                     struct error *error, struct graph *out);
/* The same without the addresses, which take as much room as the references. */
int heapshots_unpack_lean(const struct profile *profile, const struct heapshot_row *shot,
                          struct error *error, struct graph *out);

#endif
