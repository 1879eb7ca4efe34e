/* What the planner has to know of machine code. Each processor has a file that implements it. */
#ifndef PLANNER_DISASSEMBLY_H
#define PLANNER_DISASSEMBLY_H

#include "planner/executable.h"

enum flow { FLOW_ON, FLOW_BRANCH, FLOW_CALL, FLOW_JUMP, FLOW_RETURN, FLOW_TRAP };
enum result_change { RESULT_KEPT, RESULT_ZEROED, RESULT_SET };

enum { ARGUMENT_COUNT = 6 };

struct instruction {
    uint64_t address, end;
    enum flow flow;
    uint64_t target; /* of a direct branch, call or jump; else 0 */
    /* The fixed part of the address that it uses, or its offset in thread-local storage; else 0. */
    uint64_t data;
    bool reads, writes;     /* neither if it only takes the address */
    bool writes_by_pointer; /* other than to the stack */
    bool is_padding, is_landing_pad;
    enum result_change result;

    /* It changes nothing but flags and registers that a call may change. */
    bool only_sets_registers;
    uint8_t arguments_read, arguments_written; /* a bit for each register of an argument */
    /* A copy of a whole register. Arguments count from 1, and other registers follow them. */
    uint8_t copy_from, set_register;
    uint8_t relative_at; /* the offset of a field that counts from the instruction pointer, or 0 */
};

enum { INSTRUCTION_REGISTERS = 16 };

/* False if there is no instruction that the disassembler knows. */
bool disassembly_read(const struct executable *executable, uint64_t address,
                      struct instruction *out);

/* Takes the address of some bytes, and an address that they might name. */
typedef void mention_taker(void *context, uint64_t place, uint64_t named);
/*
 * Goes through all code without decoding it, and yields each place where an instruction might name
 * one of the keys of `watched`. It may yield too many, but misses none.
 */
void disassembly_find_mentions(const struct executable *executable, const struct map *watched,
                               mention_taker *take, void *context);
/* Whether the bytes at a place that was yielded would be part of a branch, if they were code. */
bool disassembly_may_branch(const struct executable *executable, uint64_t place, uint64_t named);

/* Moves the first instructions of the function at `start`. Returns why it cannot, or NULL. */
const char *detour_plan(const struct executable *executable, uint64_t start, struct detour *out);

#endif
