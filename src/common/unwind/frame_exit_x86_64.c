#include "common/unwind/frame_exit.h"

#include "common/macros.h"
#include "common/unwind/instruction_x86_64.h"

enum {
    MAX_FRAME_BYTES = 8 << 20,
    MAX_SEARCHED_BYTES = 64 << 10,
    MAX_FUNCTION_BYTES = 256 << 10,
};
enum { CALL = 0xe8, INDIRECT = 0xff, NOP = 0x90 };

/* Go keeps its heap, and so the stacks of goroutines, from 0xc000000000 on. */
static bool is_on_goroutine(uint64_t address)
{
    return address >> 38 == 3;
}

static bool is_above(uint64_t fp, uint64_t sp)
{
    return fp - sp < MAX_FRAME_BYTES;
}

bool frame_pointer_is_possible(uint64_t fp, uint64_t sp)
{
    /* Go calls C on the thread's own stack, while rbp stays on the goroutine's. */
    return fp % sizeof fp == 0 &&
           (is_above(fp, sp) || (is_on_goroutine(fp) && !is_on_goroutine(sp)));
}

static bool is_indirect_call(const uint8_t *start, const uint8_t *end)
{
    struct cursor code = {start, end, false};
    struct instruction call;
    return *start == INDIRECT && instruction_read(&code, &call) && call.reg == 2 && code.at == end;
}

uint64_t code_call_target(const struct code_reader *reader, uint64_t return_address)
{
    enum { LONGEST = 7 };
    uint8_t code[LONGEST] = {0};
    /* Generated code may begin its mapping with the call. */
    size_t size = MIN((return_address - 1) % PAGE_BYTES + 1, LONGEST);
    if (!reader->read(reader->context, return_address - LONGEST, code, LONGEST) &&
        !reader->read(reader->context, return_address - size, code + LONGEST - size, size))
        return 0;
    int32_t distance;
    memcpy(&distance, code + LONGEST - sizeof distance, sizeof distance);
    uint64_t target = return_address + (uint64_t)(int64_t)distance;
    bool is_direct = code[2] == CALL;
    /* The byte may also be the end of the instruction before a short indirect call. */
    if (is_direct && reader->place_of(reader->context, target, false).kind != CODE_NONE)
        return target;
    for (size_t i = 0; i + 1 < LONGEST; i++) {
        if (is_indirect_call(code + i, code + LONGEST))
            return CALL_IS_INDIRECT;
    }
    return is_direct ? target : 0;
}

/* A jump through a slot, perhaps after endbr64 and bnd. */
bool code_is_stub(const struct code_reader *reader, uint64_t address)
{
    uint8_t code[7];
    return reader->read(reader->context, address, code, sizeof code) &&
           memmem(code, sizeof code, "\xff\x25", 2);
}

struct frame {
    const struct code_reader *reader;
    uint64_t pc;
    struct code_place place;
    /* Where the call beside the frame pointer went, if `pc` could be in that function; else 0. */
    uint64_t start;
};

static bool could_hold_pc(const struct frame *frame, uint64_t function)
{
    const struct code_reader *reader = frame->reader;
    return frame->pc - function < MAX_FUNCTION_BYTES &&
           reader->place_of(reader->context, function, false).kind == frame->place.kind;
}

static bool could_enter(const struct frame *frame, uint64_t target, struct code_place caller)
{
    return target == CALL_IS_INDIRECT || could_hold_pc(frame, target) ||
           (caller.module != frame->place.module && code_is_stub(frame->reader, target));
}

/* HotSpot's interpreter calls the code just after a jump that follows the call, within one frame.
 */
static bool is_local_call(uint64_t return_address, uint64_t target)
{
    return target - return_address == 5;
}

/* Whether a word of the frame could be the function's return address. It may be an old one. */
static bool could_return_to(const struct frame *frame, uint64_t word)
{
    const struct code_reader *reader = frame->reader;
    if (word < PAGE_BYTES)
        return false;
    struct code_place caller = reader->place_of(reader->context, word - 1, false);
    uint64_t target = caller.kind == CODE_NONE ? 0 : code_call_target(reader, word);
    if (!target || (caller.kind == CODE_GENERATED && is_local_call(word, target)))
        return false;
    if (!frame->start)
        return could_enter(frame, target, caller);
    /* If `pc` is not in the function at `start`, that one and the right one both lie before it. */
    return (word > frame->start && word < frame->pc) ||
           (target > frame->start && target <= frame->pc);
}

static bool may_skip_callers(const struct frame *frame, uint64_t sp, uint64_t fp)
{
    if (fp - sp > MAX_SEARCHED_BYTES)
        return true;
    uint64_t words[64];
    for (uint64_t at = sp; at < fp; at += sizeof words) {
        size_t size = MIN(fp - at, sizeof words);
        if (!frame->reader->read(frame->reader->context, at, words, size))
            return true;
        for (size_t i = 0; i < size / sizeof *words; i++) {
            if (could_return_to(frame, words[i]))
                return true;
        }
    }
    return false;
}

/* A goroutine begins as if runtime.goexit, a call between two nops, had called it. */
static bool is_goexit(const struct code_reader *reader, uint64_t return_address)
{
    uint8_t code[7];
    return reader->read(reader->context, return_address - 1, code, sizeof code) && code[0] == NOP &&
           code[1] == CALL && code[6] == NOP;
}

/* A signal handler returns to "mov $SYS_rt_sigreturn, %rax; syscall". */
static bool is_restorer(const struct code_reader *reader, uint64_t return_address)
{
    uint8_t code[9];
    return reader->read(reader->context, return_address, code, sizeof code) &&
           memcmp(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", sizeof code) == 0;
}

struct caller {
    struct code_place place;
    uint64_t target; /* as from code_call_target */
    bool is_valid, is_last;
};

/* `slot` is near where the return address was found. */
static struct caller caller_at(const struct code_reader *reader, uint64_t return_address,
                               uint64_t slot)
{
    struct caller caller = {.place.kind = CODE_NONE};
    if (return_address >= PAGE_BYTES)
        caller.place = reader->place_of(reader->context, return_address - 1, true);
    if (caller.place.kind == CODE_NONE)
        return caller;
    caller.target = code_call_target(reader, return_address);
    if (!caller.target && caller.place.kind == CODE_WITH_DATA &&
        is_restorer(reader, return_address))
        caller.target = CALL_IS_INDIRECT;
    caller.is_last = is_on_goroutine(slot) && !caller.target && is_goexit(reader, return_address);
    /* HotSpot's interpreter pushes return addresses and jumps, so no call comes before them. */
    caller.is_valid = caller.target || caller.is_last || caller.place.kind == CODE_GENERATED;
    return caller;
}

/* For a frame of which the code has shown nothing. */
static union frame_answer choose_blindly(const struct code_reader *reader,
                                         const struct frame_question *question,
                                         struct caller caller)
{
    uint64_t pc = question->pc - !question->is_interrupted;
    struct frame frame = {reader, pc, reader->place_of(reader->context, pc, true), 0};
    if (frame.place.kind == CODE_NONE)
        return (union frame_answer){.bits = 0};
    frame.start = could_hold_pc(&frame, caller.target) ? caller.target : 0;
    uint64_t top;
    /* Either a leaf without a frame, or an old return address at the bottom of a frame. */
    if (question->is_interrupted && reader->read(reader->context, question->sp, &top, sizeof top) &&
        could_return_to(&frame, top))
        return (union frame_answer){{FRAME_AS_LEAF, .is_guess = true}};
    if (!caller.is_valid)
        return (union frame_answer){.bits = 0};
    /* Either a tail call, or rbp points at an old frame among the function's variables. */
    bool is_odd =
        caller.place.kind == CODE_WITH_DATA && !could_enter(&frame, caller.target, caller.place);
    bool is_guess = is_odd || may_skip_callers(&frame, question->sp, question->fp);
    return (union frame_answer){{FRAME_BY_POINTER, is_guess, caller.is_last}};
}

union frame_answer frame_exit_choose(const struct code_reader *reader,
                                     const struct frame_question *question)
{
    struct caller by_pointer = caller_at(reader, question->return_by_pointer, question->fp);
    union frame_answer sure = {{FRAME_BY_POINTER, false, by_pointer.is_last}};
    if (question->shape.kind == SHAPE_WITH_POINTER) {
        sure.is_guess = !is_above(question->fp, question->sp);
        return by_pointer.is_valid ? sure : (union frame_answer){.bits = 0};
    }
    struct caller by_size = caller_at(reader, question->return_by_size, question->sp);
    if (!by_size.is_valid ||
        (by_pointer.is_valid && is_local_call(question->return_by_size, by_size.target)))
        return choose_blindly(reader, question, by_pointer);
    bool agree =
        question->sp + (uint64_t)question->shape.size == question->fp + 2 * sizeof(uint64_t);
    if (!by_pointer.is_valid || agree)
        return (union frame_answer){{FRAME_BY_SIZE, false, by_size.is_last}};
    /* A runtime may move the stack pointer between two frames, and then a size leads astray. */
    union frame_answer blind = choose_blindly(reader, question, by_pointer);
    if (blind.exit == FRAME_BY_POINTER && !blind.is_guess)
        return (union frame_answer){{FRAME_BY_POINTER, true, by_pointer.is_last}};
    return (union frame_answer){{FRAME_BY_SIZE, !question->is_interrupted, by_size.is_last}};
}
