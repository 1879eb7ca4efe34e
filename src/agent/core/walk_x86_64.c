#include "agent/core/walk_x86_64.h"

#include "agent/core/memo.h"
#include "agent/core/modules.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum { PAGE_BYTES = 4096, MAX_PAGES_TO_JOIN = 16 };

/* The kernel reads the signal set before it rejects the request, so this only tests the address. */
static bool page_is_readable(uintptr_t page)
{
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) < 0 && errno == EINVAL;
}

static NOINLINE bool probe(struct walk *walk, uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    uintptr_t reach = (uintptr_t)MAX_PAGES_TO_JOIN * PAGE_BYTES;
    while (page - walk->readable_high < reach && page_is_readable(walk->readable_high))
        walk->readable_high += PAGE_BYTES;
    while (walk->readable_low - page - 1 < reach &&
           page_is_readable(walk->readable_low - PAGE_BYTES))
        walk->readable_low -= PAGE_BYTES;
    if (page - walk->readable_low < walk->readable_high - walk->readable_low)
        return true;
    if (!page_is_readable(page))
        return false;
    /* A very large frame, or another stack altogether: a fiber's, or a signal handler's. */
    walk->readable_low = page;
    walk->readable_high = page + PAGE_BYTES;
    return true;
}

/* Wrong unwind data must end the walk and not the program, so an unreadable slot gives 0. */
ALWAYS_INLINE uint64_t load(struct walk *walk, const uint64_t *frame, uintptr_t address)
{
    bool known = address - walk->readable_low < walk->readable_high - walk->readable_low;
    if (UNLIKELY(address % sizeof(uint64_t) || (!known && !probe(walk, address)))) {
        walk->repeatable = false;
        return 0;
    }
    const uint64_t *slot = (const uint64_t *)address;
    uint64_t check = memo_check(frame, slot);
    walk->checks[walk->check_count++] = check;
    walk->repeatable &= check != 0;
    return *slot;
}

ALWAYS_INLINE union code_point add_frame(struct walk *walk, uintptr_t pc)
{
    union code_point point = {.bits = map_get(&walk->code_points, pc)};
    if (UNLIKELY(!point.bits) && (point = modules_code_point(pc)).location)
        map_put(&walk->code_points, pc, point.bits);
    walk->locations[walk->depth++] = point.location;
    return point;
}

bool walk_stack(struct walk *walk, const uint64_t *frame)
{
    walk->depth = 0;
    walk->check_count = 0;
    walk->repeatable = true;
    /* rbp is loaded only if a frame needs it: elsewhere it is just a register, and varies. */
    uintptr_t bp_slot = (uintptr_t)frame;
    uintptr_t sp = (uintptr_t)(frame + 2);
    for (uintptr_t return_address = frame[1]; return_address;) {
        union code_point point = add_frame(walk, return_address - 1);
        if (point.kind == UNWIND_END || walk->depth == MAX_FRAMES)
            return point.bits;

        uintptr_t cfa = (uintptr_t)(intptr_t)point.cfa_offset;
        if (LIKELY(point.kind == UNWIND_FROM_SP)) {
            cfa += sp;
        } else if (point.kind == UNWIND_FROM_BP) {
            cfa += load(walk, frame, bp_slot);
        } else if (point.kind == UNWIND_REALIGNED) {
            bp_slot = load(walk, frame, bp_slot);
            cfa = load(walk, frame, bp_slot + cfa);
        } else {
            return point.bits && walk_stack_generally(walk, frame);
        }
        if (UNLIKELY(cfa == sp || cfa < PAGE_BYTES))
            break;
        if (point.bp_words)
            bp_slot = cfa + (uintptr_t)(point.bp_words * (intptr_t)sizeof(uint64_t));
        return_address = load(walk, frame, cfa - sizeof(uint64_t));
        sp = cfa;
    }
    return true;
}

struct general_walk {
    struct walk *walk;
    uintptr_t first_sp; /* that of the hook's caller; the frames before it are our own */
    bool failed;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct general_walk *general = argument;
    if (!general->walk->depth && _Unwind_GetCFA(context) != general->first_sp)
        return _URC_NO_REASON;
    int interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    if (!pc)
        return _URC_END_OF_STACK;
    union code_point point = add_frame(general->walk, interrupted ? pc : pc - 1);
    general->failed = !point.bits;
    /* Stopping here keeps the unwinder from reading code that has no unwind data. */
    bool done = general->failed || point.kind == UNWIND_END || general->walk->depth == MAX_FRAMES;
    return done ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool walk_stack_generally(struct walk *walk, const uint64_t *frame)
{
    walk->depth = 0;
    walk->repeatable = false;
    struct general_walk general = {walk, (uintptr_t)(frame + 2), false};
    _Unwind_Backtrace(visit, &general);
    return !general.failed;
}
