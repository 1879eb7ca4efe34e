/* Finds the block of malloc's that an address lies in. */
#ifndef DECODE_PROFILE_MEMORY_LIVE_SEARCH_H
#define DECODE_PROFILE_MEMORY_LIVE_SEARCH_H

#include "decode/profile/memory/live.h"

/* Slow, since it reads whole regions. It looks at most 256 MiB back for the block's start. */
struct live_block live_around(const struct live *live, uint64_t address, uint64_t *start);

#endif
