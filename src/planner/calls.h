/* What a function does with control: whom it calls, and on which paths. */
#ifndef PLANNER_CALLS_H
#define PLANNER_CALLS_H

#include "planner/disassembly.h"

/* In order of address, up to the first that is not known. */
#define INSTRUCTION_EACH(executable, function, each)                                               \
    for (struct instruction each = {.end = (function)->start};                                     \
         (each).end < (function)->end && disassembly_read(executable, (each).end, &(each));)

/* Where an instruction leaves its function for. Both are NULL if it does not, or nothing tells. */
struct callee {
    const struct function *function;
    const char *import;
};

struct callee calls_callee(const struct executable *executable, const struct function *caller,
                           const struct instruction *instruction);

/* Adds the starts of the function and of all that it reaches within `depth` calls to `reached`. */
void calls_reach(const struct executable *executable, const struct function *function,
                 unsigned depth, struct map *reached);
/* Whether it reaches a call that its compiler could not see into. */
bool calls_unknown_code(const struct executable *executable, const struct function *function);

/* Whether a library's function of this name is one that frees a block. */
bool calls_import_frees(const char *import);

/* `hooked` has the starts of functions whose blocks are recorded, as are those of libraries. */

/* Whether each path that returns a block has got one from such a function. */
bool calls_always_forward(const struct executable *executable, const struct function *function,
                          const struct map *hooked);
/* Whether it calls such a function, by way of at most two others. */
bool calls_sometimes_forward(const struct executable *executable, const struct function *function,
                             const struct map *hooked);

/*
 * For a function that only arranges arguments and jumps: where to. `places` then gives, for each of
 * its arguments from 1, the place that it has there, or 0.
 */
struct callee calls_follow_shim(const struct executable *executable,
                                const struct function *function,
                                uint8_t places[ARGUMENT_COUNT + 1]);
/* Whether it is sure to use the argument at this place, from 1. */
bool calls_use_argument(const struct executable *executable, const struct function *function,
                        unsigned place);
/* Whether it is sure neither to use it nor to pass it on. */
bool calls_ignore_argument(const struct executable *executable, const struct function *function,
                           unsigned place);

#endif
