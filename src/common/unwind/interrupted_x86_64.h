/* Walks a stack from any instruction, in this process or another, given the registers there. */
#ifndef COMMON_UNWIND_INTERRUPTED_X86_64_H
#define COMMON_UNWIND_INTERRUPTED_X86_64_H

#include "common/unwind/cfi_x86_64.h"
#include "common/unwind/frame_exit.h"

struct unwind_registers {
    uint64_t pc, sp, bp, r10; /* the last two are 0 if unknown */
};

struct unwind_target {
    /* Takes each frame's address, innermost first, and gives its rule, or UNWIND_END to stop. */
    struct unwind_rule (*visit)(void *context, uint64_t pc);
    /* A word of memory; 0 if it cannot be read. */
    uint64_t (*load)(void *context, uint64_t address);
    /* Optional: finds the frame pointer of the frame at `pc` and `sp`, or gives 0. */
    uint64_t (*guess_bp)(void *context, uint64_t pc, uint64_t sp);
    void *context;
};

/*
 * Goes through signal frames. Only `visit` bounds the walk. True if it ended at an outermost frame
 * or at a return address of 0, which the last load may also have given because it failed.
 */
bool unwind_interrupted(const struct unwind_target *target, struct unwind_registers registers);

/* As frame_shape_find and frame_exit_choose, with the target's context. */
struct unwind_judge {
    union frame_shape (*find_shape)(void *context, uint64_t pc, bool is_interrupted);
    union frame_answer (*choose_exit)(void *context, const struct frame_question *question);
};

struct unwind_walk {
    struct unwind_registers registers;
    /* Where rbp is saved, if it has not been loaded. Most frames do not need it. */
    uint64_t bp_slot;
    bool is_interrupted;              /* otherwise `pc` is a return address */
    const struct unwind_judge *judge; /* NULL ends the walk at code without unwind data */
    bool has_guessed;
};

/* The same from any frame. To stop a walk that has a judge, `visit` gives UNWIND_GIVEN_UP. */
bool unwind_from(const struct unwind_target *target, struct unwind_walk *walk);

#endif
