/* An entry of `ps`: the SESSION object, with the figures by which processes are compared. */
#ifndef DECODE_QUERY_LISTING_H
#define DECODE_QUERY_LISTING_H

#include "decode/profile/profile.h"
#include "protocol/json.h"

void listing_describe(const struct profile *profile, cJSON *out);
/* Adds as null what an entry of an earlier version lacks. Returns whether it lacked any. */
bool listing_fill_in(cJSON *entry);

#endif
