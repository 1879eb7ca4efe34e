/* Moves the instructions that a jump of five bytes displaces. */
#include "planner/disassembly.h"

#include <string.h>

enum { JUMP_BYTES = 5, JUMP = 0xe9, INDIRECT = 0xff, CALL_BY_SLOT = 0x15, JUMP_BY_SLOT = 0x25 };

static void put(struct detour *detour, const void *bytes, size_t size)
{
    require(detour->moved_size + size <= sizeof detour->moved);
    memcpy(detour->moved + detour->moved_size, bytes, size);
    detour->moved_size = (uint8_t)(detour->moved_size + size);
}

/* For the field at `at` in the instruction that was put last. */
static void aim(struct detour *detour, size_t at, uint64_t target)
{
    require(detour->fixup_count < PLAN_MAX_FIXUPS);
    uint32_t distance = (uint32_t)(target - (detour->address + detour->moved_size));
    memcpy(detour->moved + at, &distance, sizeof distance);
    detour->fixups[detour->fixup_count++] = (uint8_t)at;
}

/* For an instruction that ends with its distance. */
static void put_aimed(struct detour *detour, const uint8_t *opcode, size_t size, uint64_t target)
{
    put(detour, opcode, size);
    put(detour, &(uint32_t){0}, sizeof(uint32_t));
    aim(detour, detour->moved_size - sizeof(uint32_t), target);
}

static void put_jump(struct detour *detour, uint64_t target)
{
    put_aimed(detour, (uint8_t[]){JUMP}, 1, target);
}

/* The callee returns into the function itself, where unwinders find their tables. */
static void put_return_address(struct detour *detour, uint64_t address)
{
    /* push %rax; push %rax; lea address(%rip), %rax; mov %rax, 8(%rsp); pop %rax */
    put_aimed(detour, (uint8_t[]){0x50, 0x50, 0x48, 0x8d, 0x05}, 5, address);
    put(detour, (uint8_t[]){0x48, 0x89, 0x44, 0x24, 0x08, 0x58}, 6);
}

static bool move_call(struct detour *detour, const struct instruction *call, const uint8_t *bytes)
{
    bool is_by_slot = bytes[0] == INDIRECT && bytes[1] == CALL_BY_SLOT;
    put_return_address(detour, call->end);
    if (is_by_slot)
        put_aimed(detour, (uint8_t[]){INDIRECT, JUMP_BY_SLOT}, 2, call->data);
    else
        put_jump(detour, call->target);
    return is_by_slot || call->target;
}

/* Both forms of a conditional jump have the condition in their opcode. `loop` has no long form. */
static bool move_branch(struct detour *detour, const struct instruction *branch,
                        const uint8_t *bytes)
{
    bool is_long = bytes[0] == 0x0f;
    put_aimed(detour, (uint8_t[]){0x0f, (uint8_t)(0x80 | (bytes[is_long] & 0x0f))}, 2,
              branch->target);
    return is_long || (bytes[0] & 0xf0) == 0x70;
}

static bool move(struct detour *detour, const struct instruction *instruction, const uint8_t *bytes)
{
    if (instruction->flow == FLOW_CALL)
        return move_call(detour, instruction, bytes);
    if (instruction->flow == FLOW_BRANCH)
        return move_branch(detour, instruction, bytes);
    if (instruction->target) {
        put_jump(detour, instruction->target);
        return true;
    }
    /* The kernel restarts a system call by stepping back, into what would then be the jump. */
    if (bytes[0] == 0x0f && bytes[1] == 0x05)
        return false;
    size_t start = detour->moved_size;
    size_t size = instruction->end - instruction->address;
    put(detour, bytes, size);
    if (!instruction->relative_at)
        return instruction->flow != FLOW_TRAP;
    /* The disassembler's word on where the field is must agree with what the field holds. */
    uint32_t distance = (uint32_t)(instruction->data - instruction->end);
    if (instruction->relative_at + sizeof distance > size ||
        memcmp(bytes + instruction->relative_at, &distance, sizeof distance) != 0)
        return false;
    aim(detour, start + instruction->relative_at, instruction->data);
    return true;
}

const char *detour_plan(const struct executable *executable, uint64_t start, struct detour *out)
{
    const struct function *function = executable_function_at(executable, start);
    struct instruction instruction;
    /* Indirect calls must still land on it. */
    if (disassembly_read(executable, start, &instruction) && instruction.is_landing_pad)
        start = instruction.end;
    *out = (struct detour){.address = start};
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, start, &size);
    bool goes_on = true;
    uint64_t at = start;
    for (; at < start + JUMP_BYTES; at = instruction.end) {
        if (!disassembly_read(executable, at, &instruction))
            return "it begins with an unknown instruction";
        if (goes_on && at < function->end) {
            if (!move(out, &instruction, bytes + (at - start)))
                return "it begins with an instruction that cannot be moved";
            if (instruction.flow == FLOW_CALL && instruction.end < start + JUMP_BYTES)
                return "a call returns into its first bytes";
            goes_on = instruction.flow == FLOW_ON || instruction.flow == FLOW_BRANCH;
            continue;
        }
        const struct function *owner = executable_function_at(executable, at);
        if (goes_on || !instruction.is_padding || (owner && owner->start != function->start))
            return "it is too short";
    }
    if (goes_on)
        put_jump(out, at);
    out->displaced_size = (uint8_t)(at - start);
    memcpy(out->displaced, bytes, out->displaced_size);
    return NULL;
}
