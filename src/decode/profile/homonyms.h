/*
 * Gives different names to types, or to methods, that have one name and different origins: "Item"
 * stays so while it is the only one, and then becomes "Item (in Shop)" beside "Item (in Store)".
 */
#ifndef DECODE_PROFILE_HOMONYMS_H
#define DECODE_PROFILE_HOMONYMS_H

#include "decode/profile/profile.h"

/* All zeros is an empty one. */
struct homonyms {
    struct array firsts;  /* who had each name first */
    struct map first_ids; /* by the plain name: the index, plus one */
    struct map names;     /* by plain name and identity, of those that have been qualified */
    struct map uses;      /* by qualified name: how many origins read the same */
};

/* Texts. Unless `from` is 0, the caller must replace it wherever it was given out before. */
struct renaming {
    uint64_t from, to;
};

/* The text for the name in a TYPE or a SYMBOL, whose origin is the text numbered `origin_index`. */
uint64_t homonyms_name(struct profile *profile, struct homonyms *homonyms,
                       const struct event *event, unsigned origin_index, struct renaming *out);
void homonyms_deinit(struct homonyms *homonyms);

#endif
