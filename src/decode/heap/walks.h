/* Turns the walk of a managed heap into a heapshot with its graph. */
#ifndef DECODE_HEAP_WALKS_H
#define DECODE_HEAP_WALKS_H

#include "decode/profile/profile.h"

/* Applies the WALK_OBJECT and WALK_REFERENCE events at the start, and returns their number. */
size_t walks_apply_run(struct profile *profile, const struct event *events, size_t count);

#endif
