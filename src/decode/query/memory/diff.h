/* What grew from one shot to another, in one session or across two. */
#ifndef DECODE_QUERY_MEMORY_DIFF_H
#define DECODE_QUERY_MEMORY_DIFF_H

#include "common/error.h"
#include "decode/names/names.h"

struct diff_side {
    const struct profile *profile; /* settled */
    const char *shot;              /* as shot_find takes it */
};

/* By its functions alone: lines, addresses and even the program's name differ between builds. */
uint64_t diff_stack_key(const struct names *names, uint64_t stack);

/* `params` are those that all queries share, and may be NULL. */
int diff_answer(struct diff_side before, struct diff_side after, const cJSON *params,
                struct error *error, cJSON *out);

#endif
