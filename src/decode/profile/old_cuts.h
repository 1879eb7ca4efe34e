/*
 * A session without PROCESS_MARKS_STACKS had its stacks cut at 128 frames, with no mark. Its ids
 * leave no room for a new outermost row, so the root gets a copy of its location with `is_cut`.
 */
#ifndef DECODE_PROFILE_OLD_CUTS_H
#define DECODE_PROFILE_OLD_CUTS_H

#include "decode/profile/profile.h"

void old_cuts_mark(struct profile *profile);

#endif
