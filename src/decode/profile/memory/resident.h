/* Where the RSS is: the latest survey, shared out among the live heap, mappings and the rest. */
#ifndef DECODE_PROFILE_MEMORY_RESIDENT_H
#define DECODE_PROFILE_MEMORY_RESIDENT_H

#include "decode/profile/profile.h"

enum share {
    SHARE_HEAP,
    SHARE_OVERHEAD,
    SHARE_FREE, /* the rest of the allocator's memory, so also any blocks that were not seen */
    SHARE_MAPPINGS,
    SHARE_OTHER,
    SHARE_STACKS,
    SHARE_GLOBALS,
    SHARE_FILES,
    SHARE_TAPLINE,
    SHARE_COUNT,
};

struct resident_row {
    uint64_t time_ns, rss_bytes;  /* both 0 until there has been a survey */
    uint64_t untouched_bytes;     /* live heap that is not resident */
    uint64_t shares[SHARE_COUNT]; /* they add up to rss_bytes */
    uint64_t assumed_bytes;       /* of SHARE_HEAP: small blocks, which are not looked up */
};

struct resident {
    struct resident_row row;
    uint64_t has_other_allocator;

    struct array pieces; /* of the survey that is coming in */
};

extern const struct part resident_part;

/* Whether malloc is not glibc's, whose rules for headers and arenas then do not hold. */
static inline bool resident_has_other_allocator(const struct profile *profile)
{
    return ((const struct resident *)profile_part(profile, &resident_part))->has_other_allocator;
}

#endif
