/* Boils an address's row of unwind data down to a rule. Takes no lock and does not allocate. */
#ifndef COMMON_UNWIND_CFI_X86_64_H
#define COMMON_UNWIND_CFI_X86_64_H

#include "common/unwind/debug_frame.h"

/* How to find the CFA: the stack pointer of the caller. The return address lies just below it. */
enum unwind_kind {
    UNWIND_FROM_SP = 1, /* rsp + cfa_offset */
    UNWIND_FROM_BP,     /* rbp + cfa_offset */
    UNWIND_REALIGNED,   /* loaded from rbp + cfa_offset; the caller's rbp is at rbp */
    UNWIND_SIGNAL,      /* rsp points at a ucontext_t */
    UNWIND_END,         /* there is no way on, and cfa_offset is an enum unwind_end */
    UNWIND_FROM_R10,    /* r10 + cfa_offset, on the way into or out of a realigned frame */
    UNWIND_OTHER,       /* needs a general unwinder */
};

/* Multiples of a word, as offsets are. */
enum unwind_end {
    UNWIND_NO_DATA = 0,
    UNWIND_OUTERMOST = 8,
    /*
     * glibc has no data only where a stack begins, in the loader's start-up and under a function
     * that makecontext runs, and for the few instructions of clone that follow the system call.
     */
    UNWIND_NO_DATA_IN_GLIBC = 16,
    UNWIND_GENERATED = 24, /* no data either: the code is in no module */
    UNWIND_GIVEN_UP = 32,  /* whoever walks has seen enough */
};

struct unwind_rule {
    int32_t cfa_offset;
    int16_t bp_offset; /* of the saved rbp from the CFA; 0 if rbp is unchanged */
    uint16_t kind;
};

static inline bool unwind_lacks_data(struct unwind_rule rule)
{
    return rule.kind == UNWIND_END &&
           (rule.cfa_offset == UNWIND_NO_DATA || rule.cfa_offset == UNWIND_GENERATED);
}

/* A module's bytes. Nothing outside them is read, whatever the tables say. */
struct unwind_image {
    const uint8_t *start;
    size_t size;
    size_t header_offset; /* of .eh_frame_hdr */
    bool is_glibc;
};

/* `pc` counts from the image's start. For a return address, pass the byte before it. */
struct unwind_rule cfi_rule(const struct unwind_image *image, uint64_t pc);
/* The same from .debug_frame, for an address as in the file. It never gives UNWIND_OTHER. */
struct unwind_rule cfi_debug_rule(const struct debug_frame *frames, uint64_t address);
/* For a general unwinder: the offset of the FDE for `pc`, or 0, and that of its function. */
uint64_t cfi_find_entry(const struct unwind_image *image, uint64_t pc, uint64_t *function);

#endif
