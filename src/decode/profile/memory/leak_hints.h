/* What the agent tells for the sake of the search for leaks. */
#ifndef DECODE_PROFILE_MEMORY_LEAK_HINTS_H
#define DECODE_PROFILE_MEMORY_LEAK_HINTS_H

#include "decode/profile/profile.h"

struct root_region {
    uint64_t start, size;
};

/* An allocating function that was called from a location. */
struct callee_row {
    uint64_t location, name;
};

struct leak_hints {
    struct array regions; /* one that was registered twice is there twice */
    struct array callees;
};

extern const struct part leak_hints_part;

#endif
