/* Splits one instruction into its fields. The agent needs only libc, so it has no disassembler. */
#ifndef COMMON_UNWIND_INSTRUCTION_X86_64_H
#define COMMON_UNWIND_INSTRUCTION_X86_64_H

#include "common/cursor.h"

enum { INSTRUCTION_MAX_BYTES = 15 };
/* Added to an opcode that follows 0x0f; and what stands for all those of vectors. */
enum { INSTRUCTION_ESCAPED = 0x100, INSTRUCTION_VECTOR = 0x200 };
enum { INSTRUCTION_SP = 4, INSTRUCTION_BP = 5, INSTRUCTION_NO_REGISTER = 16 };

struct instruction {
    unsigned opcode;
    bool is_wide; /* REX.W */
    /* The register in ModRM's middle field or in the opcode. Some opcodes use it as more opcode. */
    unsigned reg;
    /* The other operand: a register, or memory at a register plus `displacement`, or neither. */
    unsigned other, base;
    int64_t displacement, immediate;
};

/* Moves the cursor past it. False if it is cut short, or is none that programs use. */
bool instruction_read(struct cursor *code, struct instruction *out);

#endif
