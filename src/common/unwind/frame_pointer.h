/*
 * Decides how to leave a frame whose code has no unwind data.
 *
 * The frame pointer is only a register, and the function need not have set it. It may be garbage,
 * or belong to an outer function, in which case following it would skip callers. So the return
 * address beside it must be one that a call could have left, and the frame must hold no other
 * return address that could be the function's own. Where it does, the step is a guess.
 */
#ifndef COMMON_UNWIND_FRAME_POINTER_H
#define COMMON_UNWIND_FRAME_POINTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_place {
    enum { CODE_NONE, CODE_WITH_DATA, CODE_WITHOUT_DATA, CODE_GENERATED } kind;
    uint64_t module; /* any number that tells modules apart */
};

struct code_reader {
    /* Never faults. False unless all was read. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    /* `is_expected`: it should be code, which is worth a fresh look at the process's mappings. */
    struct code_place (*place_of)(void *context, uint64_t address, bool is_expected);
    void *context;
};

struct frame_question {
    uint64_t pc, sp, fp;
    uint64_t return_address; /* the one beside `fp`; 0 unless frame_pointer_is_possible */
    bool is_interrupted;     /* `pc` is any instruction, not a return address */
};

enum frame_exit {
    FRAME_NO_EXIT,
    FRAME_BY_POINTER,
    FRAME_TO_OUTERMOST, /* by the pointer, to a caller that has none of its own */
    /* These two are found only for an interrupted frame. */
    FRAME_NOT_MADE,  /* the function has put nothing on the stack */
    FRAME_HALF_MADE, /* it has saved its caller's frame pointer, but not set its own */
};

struct frame_answer {
    uint8_t exit; /* enum frame_exit */
    bool is_guess;
};

/* Reads no memory. */
bool frame_pointer_is_possible(uint64_t fp, uint64_t sp);
struct frame_answer frame_pointer_judge(const struct code_reader *reader,
                                        const struct frame_question *question);

#define CALL_IS_INDIRECT UINT64_MAX

/* Where the call before `return_address` goes; CALL_IS_INDIRECT; or 0 if there is no call. */
uint64_t code_call_target(const struct code_reader *reader, uint64_t return_address);
/* Whether the code there only jumps on to a function of another module. */
bool code_is_stub(const struct code_reader *reader, uint64_t address);

#endif
