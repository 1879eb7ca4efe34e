#include "common/unwind/frame_pointer.h"

#include "common/macros.h"

#include <string.h>

enum {
    MAX_FRAME_BYTES = 8 << 20,
    MAX_SEARCHED_BYTES = 64 << 10,
    MAX_FUNCTION_BYTES = 256 << 10,
};
enum { CALL = 0xe8, INDIRECT = 0xff, NOP = 0x90, PUSH_BP = 0x55, RETURN = 0xc3 };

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

/* The length of "call *operand" without prefixes, or 0 if that is not what `code` holds. */
static size_t indirect_call_length(const uint8_t code[3])
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7;
    if (code[0] != INDIRECT || (code[1] >> 3 & 7) != 2)
        return 0;
    bool has_index = mode != 3 && base == 4;
    base = has_index ? code[2] & 7 : base;
    return 2U + has_index + (mode == 1 ? 1U : mode == 2 || (mode == 0 && base == 5) ? 4U : 0U);
}

uint64_t code_call_target(const struct code_reader *reader, uint64_t return_address)
{
    enum { LONGEST = 7 };
    uint8_t code[LONGEST + 1] = {0};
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
        if (indirect_call_length(code + i) == LONGEST - i)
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

/* Whether a word of the frame could be the function's return address. It may be an old one. */
static bool could_return_to(const struct frame *frame, uint64_t word)
{
    const struct code_reader *reader = frame->reader;
    if (word < PAGE_BYTES)
        return false;
    struct code_place caller = reader->place_of(reader->context, word - 1, false);
    uint64_t target = caller.kind == CODE_NONE ? 0 : code_call_target(reader, word);
    if (!target || !frame->start)
        return target && could_enter(frame, target, caller);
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

/* Knows the instructions at which a function that keeps a frame pointer does not have it set. */
static enum frame_exit exit_at_edge(const struct frame *frame)
{
    uint8_t code[4] = {0};
    frame->reader->read(frame->reader->context, frame->pc, code, sizeof code);
    if (code[0] == PUSH_BP || code[0] == RETURN || code[0] == RETURN - 1 ||
        memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0)
        return FRAME_NOT_MADE;
    bool sets_bp = memcmp(code, "\x48\x89\xe5", 3) == 0 || memcmp(code, "\x48\x8b\xec", 3) == 0;
    return sets_bp ? FRAME_HALF_MADE : FRAME_NO_EXIT;
}

static struct frame_answer judge_interrupted(const struct frame *frame, uint64_t sp)
{
    const struct code_reader *reader = frame->reader;
    enum frame_exit exit = exit_at_edge(frame);
    uint64_t word = 0;
    reader->read(reader->context, sp + (exit == FRAME_HALF_MADE ? sizeof word : 0), &word,
                 sizeof word);
    if (exit && word && reader->place_of(reader->context, word - 1, true).kind != CODE_NONE)
        return (struct frame_answer){(uint8_t)exit, false};
    if (exit || !could_return_to(frame, word))
        return (struct frame_answer){FRAME_NO_EXIT, .is_guess = exit != FRAME_NO_EXIT};
    /* A leaf without a frame, or an old return address at the bottom of a frame. */
    uint64_t target = code_call_target(reader, word);
    return (struct frame_answer){FRAME_NOT_MADE,
                                 !frame->start || target <= frame->start || target > frame->pc};
}

/* A goroutine begins as if runtime.goexit, a call between two nops, had called it. */
static bool ends_goroutine(const struct code_reader *reader, const struct frame_question *question)
{
    uint8_t code[7];
    return is_on_goroutine(question->fp) &&
           reader->read(reader->context, question->return_address - 1, code, sizeof code) &&
           code[0] == NOP && code[1] == CALL && code[6] == NOP;
}

struct frame_answer frame_pointer_judge(const struct code_reader *reader,
                                        const struct frame_question *question)
{
    struct frame frame = {reader, question->pc,
                          reader->place_of(reader->context, question->pc - 1, true), 0};
    if (question->is_interrupted)
        frame.place = reader->place_of(reader->context, question->pc, true);
    if (frame.place.kind == CODE_NONE)
        return (struct frame_answer){FRAME_NO_EXIT, false};
    struct code_place caller = {CODE_NONE, 0};
    if (question->return_address >= PAGE_BYTES)
        caller = reader->place_of(reader->context, question->return_address - 1, true);
    uint64_t target = caller.kind ? code_call_target(reader, question->return_address) : 0;
    frame.start = could_hold_pc(&frame, target) ? target : 0;

    struct frame_answer answer = {FRAME_NO_EXIT, false};
    if (question->is_interrupted && (answer = judge_interrupted(&frame, question->sp)).exit)
        return answer;
    /* HotSpot's interpreter pushes return addresses and jumps, so no call comes before them. */
    if (target || caller.kind == CODE_GENERATED)
        answer.exit = FRAME_BY_POINTER;
    else if (caller.kind && ends_goroutine(reader, question))
        answer.exit = FRAME_TO_OUTERMOST;
    else
        return answer;
    /* Either a tail call, or rbp points at an old frame among the function's variables. */
    answer.is_guess |= caller.kind == CODE_WITH_DATA && !could_enter(&frame, target, caller);
    answer.is_guess = answer.is_guess || may_skip_callers(&frame, question->sp, question->fp);
    return answer;
}
