/*
 * What each site held when its process forked. The children share a log whose rows add up to that,
 * so a fork adds only the sites that have changed since the fork before.
 */
#ifndef DECODE_PROFILE_FORK_HOLDINGS_H
#define DECODE_PROFILE_FORK_HOLDINGS_H

#include "decode/profile/fork/layers.h"
#include "decode/profile/memory/allocs.h"

/* Live blocks, or a change in them: the figures wrap round below 0. */
struct holding {
    uint64_t site, count, bytes;
};

/* All zeros is an empty one. */
struct holdings_log {
    struct layer *rows;
    struct array logged; /* what holdings_list gave when the log was last brought up to date */
};

/* Adds the live figures in `allocs->sites` that are not 0 to `out`, in the order of their sites. */
bool holdings_list(const struct allocs *allocs, struct array *out);
/* Makes the log's rows add up to those of `inherited` and the figures in `allocs->sites`. */
bool holdings_update(struct holdings_log *log, struct layer *inherited,
                     const struct allocs *allocs);
void holdings_deinit(struct holdings_log *log);

typedef void holding_visitor(void *context, const struct holding *holding);
void holdings_each(const struct layer *rows, holding_visitor *visit, void *context);

#endif
