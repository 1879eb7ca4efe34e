/* What grew from one shot to another, in one session or across two. */
#ifndef DECODE_QUERY_DIFF_H
#define DECODE_QUERY_DIFF_H

#include "common/error.h"
#include "decode/profile/profile.h"
#include "protocol/json.h"

struct diff_side {
    const struct profile *profile; /* settled */
    const char *shot;              /* as shot_find takes it */
};

/* `params` are those that all queries share, and may be NULL. */
int diff_answer(struct diff_side before, struct diff_side after, const cJSON *params,
                struct error *error, cJSON *out);

#endif
