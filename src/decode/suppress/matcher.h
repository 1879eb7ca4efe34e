/* Finds the suppression that matches an allocation's stack. */
#ifndef DECODE_SUPPRESS_MATCHER_H
#define DECODE_SUPPRESS_MATCHER_H

#include "decode/names/names.h"
#include "decode/suppress/rules.h"

struct matcher {
    /* Set by the caller. */
    const struct profile *profile;
    const struct array *rules;

    struct array frames;    /* those of a location are neighbours, innermost first */
    struct array locations; /* by id */
    struct array stack;     /* the indexes of the frames that are being matched */
    bool out_of_memory;
};

void matcher_deinit(struct matcher *matcher);

/* Adds a name of a frame. Those of one location must come together, in order of depth. */
void matcher_spell(struct matcher *matcher, uint64_t location, unsigned depth,
                   enum spelling_kind kind, const char *text);
/* Once all names are there. Each location that has none gets those that the profile has. */
void matcher_finish(struct matcher *matcher, const struct names *names);

/*
 * The first rule with one of `flags` that matches, or NULL. If the stack has called several
 * allocating functions, there must be a rule for each.
 */
const struct rule *matcher_find(struct matcher *matcher, uint64_t stack, unsigned flags);

#endif
