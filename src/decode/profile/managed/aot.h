/* The methods that were compiled, named in parts. */
#ifndef DECODE_PROFILE_MANAGED_AOT_H
#define DECODE_PROFILE_MANAGED_AOT_H

#include "decode/profile/profile.h"

/* As an AOT_RECORD, but it refers to another by 1 + its row. */
struct aot_row {
    uint64_t what, owner, arguments, count;
    uint64_t first, second; /* texts */
};

struct aot {
    struct array records;

    struct map rows;
};

extern const struct part aot_part;

#endif
