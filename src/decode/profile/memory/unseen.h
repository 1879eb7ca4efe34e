#ifndef DECODE_PROFILE_MEMORY_UNSEEN_H
#define DECODE_PROFILE_MEMORY_UNSEEN_H

#include "decode/profile/profile.h"

/* Whether the process, or the one that it was forked from, may have blocks that we did not see. */
bool unseen_blocks_may_exist(const struct profile *profile);

#endif
