/* Gives a profile symbols afterwards, and corrects the figures that were worked out from names. */
#ifndef DECODE_QUERY_RENAMING_H
#define DECODE_QUERY_RENAMING_H

#include "decode/names/added_symbols.h"

/*
 * The profile is settled, and takes no more events. If the names merge a heapshot's sites in
 * another way, it is analysed again. Without its graph, or with more than `max_objects`, it loses
 * its retained sizes instead.
 */
void renaming_apply(const struct added_symbols *added, uint64_t max_objects,
                    struct profile *profile);

#endif
