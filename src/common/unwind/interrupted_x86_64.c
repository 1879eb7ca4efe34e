#include "common/unwind/interrupted_x86_64.h"

#include <stdbool.h>
#include <sys/ucontext.h>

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

static enum frame_exit step_without_data(const struct unwind_target *target,
                                         struct unwind_walk *walk)
{
    enum { WORD = sizeof(uint64_t) };
    struct unwind_registers *at = &walk->registers;
    uint64_t fp = frame_pointer(target, walk);
    struct frame_question question = {at->pc, at->sp, fp, 0, walk->is_interrupted};
    if (frame_pointer_is_possible(fp, at->sp))
        question.return_address = load(target, fp + WORD);
    if (!question.return_address && !walk->is_interrupted)
        return FRAME_NO_EXIT;
    struct frame_answer answer = walk->judge(target->context, &question);
    walk->has_guessed |= answer.exit && answer.is_guess;
    if (answer.exit == FRAME_NOT_MADE || answer.exit == FRAME_HALF_MADE) {
        int32_t size = answer.exit == FRAME_NOT_MADE ? WORD : 2 * WORD;
        step(target, (struct unwind_rule){size, .kind = UNWIND_FROM_SP}, walk);
    } else if (answer.exit) {
        *at = (struct unwind_registers){question.return_address, fp + WORD + WORD, 0, 0};
        walk->bp_slot = fp;
    }
    return answer.exit;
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
    for (enum frame_exit exit = FRAME_NO_EXIT; walk->registers.pc;) {
        /* A return address may be that of the next function, or line; an interrupted one is exact.
         */
        struct unwind_rule rule =
            target->visit(target->context, walk->registers.pc - !walk->is_interrupted);
        bool is_end = rule.kind == UNWIND_END;
        if (exit == FRAME_TO_OUTERMOST)
            return unwind_lacks_data(rule);
        if (is_end && rule.cfa_offset == UNWIND_NO_DATA_IN_GLIBC && walk->is_interrupted) {
            step(target, (struct unwind_rule){sizeof(uint64_t), .kind = UNWIND_FROM_SP}, walk);
        } else if (unwind_lacks_data(rule)) {
            if (!walk->judge || !(exit = step_without_data(target, walk)))
                return false;
        } else if (is_end) {
            return rule.cfa_offset != UNWIND_GIVEN_UP;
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
