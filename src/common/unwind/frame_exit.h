/*
 * Decides how to leave a frame whose code has no unwind data: by its size, if the code shows that,
 * or by the frame pointer. Either way, the return address must be one that a call could have left.
 *
 * The frame pointer is only a register, and the function need not have set it. If it belongs to an
 * outer function, following it would skip callers. So unless the code shows that the function uses
 * it, the frame must hold no other return address that could be the function's own. Where it does,
 * the step is a guess.
 */
#ifndef COMMON_UNWIND_FRAME_EXIT_H
#define COMMON_UNWIND_FRAME_EXIT_H

#include "common/unwind/frame_shape.h"

struct frame_question {
    uint64_t pc, sp;
    bool is_interrupted; /* `pc` is any instruction, not a return address */
    union frame_shape shape;
    uint64_t return_by_size; /* the return address by the shape's size, or 0 */
    uint64_t fp;
    uint64_t return_by_pointer; /* the one beside `fp`; 0 unless frame_pointer_is_possible */
};

enum frame_exit {
    FRAME_NO_EXIT,
    FRAME_BY_SIZE,
    FRAME_BY_POINTER,
    FRAME_AS_LEAF, /* the interrupted function has put nothing on the stack */
};

/* Fits the value of a map. */
union frame_answer {
    struct {
        uint8_t exit; /* enum frame_exit */
        bool is_guess;
        bool is_last; /* the caller has no caller */
    };
    uint64_t bits;
};

/* Reads no memory. */
bool frame_pointer_is_possible(uint64_t fp, uint64_t sp);
union frame_answer frame_exit_choose(const struct code_reader *reader,
                                     const struct frame_question *question);

#define CALL_IS_INDIRECT UINT64_MAX

/* Where the call before `return_address` goes; CALL_IS_INDIRECT; or 0 if there is no call. */
uint64_t code_call_target(const struct code_reader *reader, uint64_t return_address);
/* Whether the code there only jumps on to a function of another module. */
bool code_is_stub(const struct code_reader *reader, uint64_t address);

#endif
