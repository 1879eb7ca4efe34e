/*
 * Works out a frame's shape from its function's code, for want of unwind data. It follows the code
 * from the given instruction to a return, and notes what happens to the stack pointer and the
 * frame pointer on the way. A jump through a table or a call that never returns may mislead it, so
 * each use of the result is checked: see frame_exit.h.
 */
#ifndef COMMON_UNWIND_FRAME_SHAPE_H
#define COMMON_UNWIND_FRAME_SHAPE_H

#include "common/unwind/code_reader.h"

enum shape_kind {
    SHAPE_UNKNOWN = 1,
    SHAPE_WITH_POINTER, /* the function leaves it by the frame pointer */
    SHAPE_OF_FIXED_SIZE,
    SHAPE_OUTERMOST,
};

/* Fits the value of a map, and is never all zeros. */
union frame_shape {
    struct {
        int32_t size;      /* from the stack pointer to the caller's; 0 unless that is fixed */
        int16_t fp_offset; /* of the saved frame pointer from the latter; 0 if it is not saved */
        uint8_t kind;      /* enum shape_kind */
        bool is_generated;
    };
    uint64_t bits;
};

/* Unless `is_interrupted`, `pc` is a return address. */
union frame_shape frame_shape_find(const struct code_reader *reader, uint64_t pc,
                                   bool is_interrupted);

#endif
