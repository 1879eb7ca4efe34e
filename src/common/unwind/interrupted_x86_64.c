#include "common/unwind/interrupted_x86_64.h"

#include <stdbool.h>
#include <sys/ucontext.h>

enum { WORD = sizeof(uint64_t) };

static const struct unwind_rule leaf_rule = {WORD, .kind = UNWIND_FROM_SP};

static uint64_t load(const struct unwind_target *target, uint64_t address)
{
    return address % sizeof address ? 0 : target->load(target->context, address);
}

static uint64_t saved(const struct unwind_target *target, uint64_t context, unsigned index)
{
    return load(target, context + offsetof(ucontext_t, uc_mcontext.gregs) + index * sizeof(greg_t));
}

static uint64_t frame_pointer(const struct unwind_target *target, struct unwind_walk *walk)
{
    struct unwind_registers *at = &walk->registers;
    if (walk->bp_slot)
        at->bp = load(target, walk->bp_slot);
    walk->bp_slot = 0;
    if (!at->bp && target->guess_bp)
        at->bp = target->guess_bp(target->context, at->pc, at->sp);
    return at->bp;
}

static bool step(const struct unwind_target *target, struct unwind_rule rule,
                 struct unwind_walk *walk)
{
    struct unwind_registers *at = &walk->registers;
    bool needs_bp = rule.kind == UNWIND_FROM_BP || rule.kind == UNWIND_REALIGNED;
    uint64_t base = needs_bp                       ? frame_pointer(target, walk)
                    : rule.kind == UNWIND_FROM_SP  ? at->sp
                    : rule.kind == UNWIND_FROM_R10 ? at->r10
                                                   : 0;
    uint64_t cfa = base + (uint64_t)(int64_t)rule.cfa_offset;
    if (!base || cfa % sizeof cfa)
        return false;
    if (rule.kind == UNWIND_REALIGNED) {
        cfa = load(target, cfa);
        walk->bp_slot = at->bp;
    } else if (rule.bp_offset) {
        walk->bp_slot = cfa + (uint64_t)(int64_t)rule.bp_offset;
    }
    bool has_moved = cfa != at->sp;
    *at = (struct unwind_registers){load(target, cfa - sizeof cfa), cfa, at->bp, 0};
    return has_moved;
}

static union frame_answer ask(const struct unwind_target *target, struct unwind_walk *walk,
                              struct frame_question *question)
{
    union frame_answer answer = {.bits = 0};
    if (question->shape.size)
        question->return_by_size =
            load(target, question->sp + (uint64_t)question->shape.size - WORD);
    /* Where the size is enough, rbp is left alone: it may be any value, and differ each time. */
    if (question->return_by_size && !question->shape.is_generated)
        answer = walk->judge->choose_exit(target->context, question);
    if (answer.exit == FRAME_BY_SIZE)
        return answer;
    question->fp = frame_pointer(target, walk);
    if (frame_pointer_is_possible(question->fp, question->sp))
        question->return_by_pointer = load(target, question->fp + WORD);
    return question->return_by_pointer || question->return_by_size || question->is_interrupted
               ? walk->judge->choose_exit(target->context, question)
               : answer;
}

static union frame_answer step_without_data(const struct unwind_target *target,
                                            struct unwind_walk *walk, union frame_shape shape)
{
    struct unwind_registers *at = &walk->registers;
    struct frame_question question = {at->pc, at->sp, walk->is_interrupted, .shape = shape};
    union frame_answer answer = ask(target, walk, &question);
    walk->has_guessed |= answer.is_guess;
    if (answer.exit == FRAME_AS_LEAF) {
        step(target, leaf_rule, walk);
    } else if (answer.exit == FRAME_BY_POINTER) {
        *at =
            (struct unwind_registers){question.return_by_pointer, question.fp + WORD + WORD, 0, 0};
        walk->bp_slot = question.fp;
    } else if (answer.exit == FRAME_BY_SIZE) {
        *at = (struct unwind_registers){question.return_by_size, at->sp + (uint64_t)shape.size,
                                        at->bp, 0};
        walk->bp_slot = shape.fp_offset ? at->sp + (uint64_t)shape.fp_offset : walk->bp_slot;
    }
    return answer;
}

static void leave_handler(const struct unwind_target *target, struct unwind_walk *walk)
{
    uint64_t sp = walk->registers.sp;
    walk->registers =
        (struct unwind_registers){saved(target, sp, REG_RIP), saved(target, sp, REG_RSP),
                                  saved(target, sp, REG_RBP), saved(target, sp, REG_R10)};
    walk->bp_slot = 0;
}

bool unwind_from(const struct unwind_target *target, struct unwind_walk *walk)
{
    for (union frame_answer answer = {.bits = 0}; walk->registers.pc;) {
        uint64_t pc = walk->registers.pc;
        /* A return address may be that of the next function or line. */
        struct unwind_rule rule = target->visit(target->context, pc - !walk->is_interrupted);
        bool is_end = rule.kind == UNWIND_END;
        if (answer.is_last)
            return unwind_lacks_data(rule);
        if (is_end && rule.cfa_offset == UNWIND_NO_DATA_IN_GLIBC && walk->is_interrupted) {
            step(target, leaf_rule, walk);
        } else if (unwind_lacks_data(rule) && walk->judge) {
            union frame_shape shape =
                walk->judge->find_shape(target->context, pc, walk->is_interrupted);
            if (shape.kind == SHAPE_OUTERMOST ||
                !(answer = step_without_data(target, walk, shape)).exit)
                return shape.kind == SHAPE_OUTERMOST;
        } else if (is_end) {
            return !unwind_lacks_data(rule) && rule.cfa_offset != UNWIND_GIVEN_UP;
        } else if (rule.kind == UNWIND_SIGNAL) {
            leave_handler(target, walk);
        } else if (!step(target, rule, walk)) {
            return false;
        }
        walk->is_interrupted = rule.kind == UNWIND_SIGNAL;
    }
    return true;
}

bool unwind_interrupted(const struct unwind_target *target, struct unwind_registers registers)
{
    return unwind_from(target, &(struct unwind_walk){registers, .is_interrupted = true});
}
