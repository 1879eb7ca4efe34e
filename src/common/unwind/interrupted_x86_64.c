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

static bool step(const struct unwind_target *target, struct unwind_rule rule,
                 struct unwind_registers *at)
{
    bool needs_bp = rule.kind == UNWIND_FROM_BP || rule.kind == UNWIND_REALIGNED;
    if (needs_bp && !at->bp && target->guess_bp)
        at->bp = target->guess_bp(target->context, at->pc, at->sp);
    uint64_t base = needs_bp                       ? at->bp
                    : rule.kind == UNWIND_FROM_SP  ? at->sp
                    : rule.kind == UNWIND_FROM_R10 ? at->r10
                                                   : 0;
    uint64_t cfa = base + (uint64_t)(int64_t)rule.cfa_offset;
    if (!base)
        return false;
    if (rule.kind == UNWIND_REALIGNED) {
        cfa = load(target, cfa);
        at->bp = load(target, at->bp);
    } else if (rule.bp_offset) {
        at->bp = load(target, cfa + (uint64_t)(int64_t)rule.bp_offset);
    }
    bool has_moved = cfa != at->sp;
    *at = (struct unwind_registers){load(target, cfa - sizeof cfa), cfa, at->bp, 0};
    return has_moved;
}

bool unwind_interrupted(const struct unwind_target *target, struct unwind_registers registers)
{
    /* A return address may be that of the next function, or line; an interrupted one is exact. */
    for (bool is_exact = true; registers.pc;) {
        struct unwind_rule rule = target->visit(target->context, registers.pc - !is_exact);
        if (rule.kind == UNWIND_END && rule.cfa_offset == UNWIND_NO_DATA_IN_GLIBC && is_exact)
            rule = (struct unwind_rule){sizeof registers.pc, .kind = UNWIND_FROM_SP};
        if (rule.kind == UNWIND_END)
            return rule.cfa_offset != UNWIND_NO_DATA;
        uint64_t sp = registers.sp;
        is_exact = rule.kind == UNWIND_SIGNAL;
        if (is_exact)
            registers =
                (struct unwind_registers){saved(target, sp, REG_RIP), saved(target, sp, REG_RSP),
                                          saved(target, sp, REG_RBP), saved(target, sp, REG_R10)};
        else if (!step(target, rule, &registers))
            return false;
    }
    return true;
}
