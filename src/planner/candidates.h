/* The functions that are to be hooked, and what the session has to be told of the rest. */
#ifndef PLANNER_CANDIDATES_H
#define PLANNER_CANDIDATES_H

#include "common/macros.h"
#include "planner/executable.h"

#define RUST_IS_INLINED                                                                            \
    "its #[global_allocator] has been inlined into its callers; mark its methods "                 \
    "#[inline(never)], and build without LTO"

/* Each may get its memory from those before it. */
enum layer { LAYER_MALLOC, LAYER_NEW, LAYER_RUST };

struct candidate {
    const struct function *function;
    enum layer layer;
    bool is_of_named_allocator;
    const char *obstacle; /* why it cannot be hooked, or NULL */
    struct planned_hook hook;
};

struct candidates {
    const struct executable *executable;
    struct array all;
    struct map starts; /* the index of each, plus one */
    struct hook_plan *plan;
    bool has_nameless_allocator; /* a named one, whose symbols are missing */
};

/* NULL if the function that starts there is none. */
static inline struct candidate *candidates_at(const struct candidates *candidates, uint64_t start)
{
    uint64_t number = map_get(&candidates->starts, start);
    return number ? ARRAY_AT(&candidates->all, struct candidate, number - 1) : NULL;
}

/* Also sets what the plan says of the allocator as a whole. */
void candidates_find(struct candidates *candidates);
/* For the user. */
static inline const char *candidate_name(const struct entry_point *point)
{
    return point->name[1] != 'Z'   ? point->name
           : point->name[2] == 'n' ? "operator new"
                                   : "operator delete";
}

/* Adds a clause to the plan's warning, while there is room. */
void candidates_note_missing(struct candidates *candidates, const char *format, ...) PRINTF(2, 3);

/* Sets the detour of each, or its obstacle. */
void candidates_check_entries(struct candidates *candidates);
/* Notes the functions that a compiler has also copied into their callers. */
void candidates_check_inlining(struct candidates *candidates);
/* Notes a Rust allocator that there are no symbols to find by. */
void candidates_check_stripped_rust(struct candidates *candidates);

#endif
