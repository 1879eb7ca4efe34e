/*
 * Modules, code locations, the tree of call stacks, and symbols. An id is a row's index plus one,
 * and 0 means unknown. A forked child's agent counts from 1 again, so its ids follow the inherited.
 */
#ifndef DECODE_PROFILE_STACKS_H
#define DECODE_PROFILE_STACKS_H

#include "decode/profile/profile.h"

struct module_row {
    uint64_t key, head_size, base, path;
};

struct location_row {
    uint64_t module, offset;
};

struct stack_row {
    uint64_t caller, location; /* a caller's id is below its callee's */
};

/* The frames at one location are neighbours, innermost first. */
struct symbol_row {
    uint64_t place; /* from stacks_place */
    uint64_t function, file, line, flags;
};

struct stacks {
    struct array modules;
    struct array locations;
    struct array stacks;
    struct array symbols;

    uint64_t module_base, location_base, stack_base;
    struct map named_places;
    bool repeating; /* the symbols now coming are for a place that has them already */
};

extern const struct part stacks_part;

/* Turns the stack id in an event into the profile's. */
static inline uint64_t stacks_id(const struct stacks *stacks, uint64_t event_id)
{
    bool known = event_id - 1 < stacks->stacks.count - stacks->stack_base;
    return known ? event_id + stacks->stack_base : 0;
}

/* What symbols are keyed by: the same in every process that loads the module. */
uint64_t stacks_place(uint64_t module_key, uint64_t offset);

#endif
