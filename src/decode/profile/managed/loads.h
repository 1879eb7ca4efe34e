/* Which modules a running process has unloaded. Not in copies of the profile. */
#ifndef DECODE_PROFILE_MANAGED_LOADS_H
#define DECODE_PROFILE_MANAGED_LOADS_H

#include "decode/profile/profile.h"

/* Takes the index of a module's row, whose base is where it was loaded last. */
bool loads_is_unloaded(const struct profile *profile, size_t index);

#endif
