/* Which objects --track and --find ask for. */
#ifndef DECODE_QUERY_HISTORY_CRITERIA_H
#define DECODE_QUERY_HISTORY_CRITERIA_H

#include "decode/query/query.h"

struct criteria {
    struct map addresses;
    bool finds;
    uint64_t min_size;
    struct array name_parts; /* const char *, borrowed from the parameters */
    struct map verdicts;     /* by stack or type: 1 for no, 2 for yes */
};

/* Reads "track" and "find", each an array of texts. criteria_deinit is due even if this fails. */
int criteria_read(const cJSON *params, struct error *error, struct criteria *out);
void criteria_deinit(struct criteria *criteria);

/* Whether the type, or for a native block the allocating function, has all parts of the name. */
bool criteria_match_name(struct criteria *criteria, const struct query *query, uint64_t event_stack,
                         uint64_t type);

static inline bool criteria_match_size(const struct criteria *criteria, uint64_t size)
{
    return criteria->finds && size >= criteria->min_size;
}

#endif
