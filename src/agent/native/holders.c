#include "agent/native/holders.h"

#include "agent/native/waits.h"

#define GAVE_UP (UINT32_C(1) << 31)

PER_IMAGE _Atomic uint32_t holders_wanted[1 << HOLDERS_SLOT_BITS];

void holders_add_waiter(const void *lock)
{
    atomic_fetch_add(holders_slot(lock), 1);
}

void holders_remove_waiter(const void *lock, bool gave_up)
{
    _Atomic uint32_t *slot = holders_slot(lock);
    /* A detach may have zeroed the table meanwhile. */
    for (uint32_t old = atomic_load(slot); old & ~GAVE_UP;) {
        if (atomic_compare_exchange_weak(slot, &old, (old - 1) | (gave_up ? GAVE_UP : 0)))
            return;
    }
}

void holders_taken(const void *lock)
{
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    thread_set_state(THREAD_RECORDING);
    thread_emit(thread, EVENT_LOCK_TAKEN, (uint64_t[]){(uintptr_t)lock});
    thread_leave();
}

bool holders_releasing(const void *lock)
{
    struct thread *thread = thread_enter(0);
    if (!thread)
        return false;
    thread_set_state(THREAD_RECORDING);
    if (atomic_load(holders_slot(lock)) & GAVE_UP)
        atomic_fetch_and(holders_slot(lock), ~GAVE_UP);
    struct lane *lane = &thread->lane;
    lane_commit(lane, codec_put(&lane->codec, lane->cursor, EVENT_LOCK_RELEASING,
                                thread_new_tick(thread), (uint64_t[]){(uintptr_t)lock}));
    thread_leave();
    return true;
}

/*
 * A function that ends by unlocking jumps there, and so is no longer on the stack. If the frame
 * that took the lock began where the hook's now does, this gives its location; otherwise 0.
 */
static uint32_t vanished_frame(struct walk *walk, const struct lock_call *call,
                               const uint64_t *frame)
{
    if (!call->return_address || call->sp == (uintptr_t)(frame + 2))
        return 0;
    union code_point point = walk_code_point(walk, call->return_address - 1);
    uintptr_t base = point.kind == UNWIND_FROM_SP   ? call->sp
                     : point.kind == UNWIND_FROM_BP ? call->bp
                                                    : 0;
    return base + (uintptr_t)(intptr_t)point.cfa_offset == (uintptr_t)(frame + 2) ? point.location
                                                                                  : 0;
}

static uint32_t holder_stack(struct thread *thread, const struct lock_call *taken_at,
                             const uint64_t *frame)
{
    struct walk *walk = &thread->stacks.walk;
    stacks_refresh(&thread->stacks);
    uint32_t vanished = vanished_frame(walk, taken_at, frame);
    if (!vanished || !walk_stack(walk, frame))
        return thread_stack(thread, frame);
    size_t callers = walk->depth - (walk->depth == MAX_FRAMES);
    memmove(walk->locations + 1, walk->locations, callers * sizeof *walk->locations);
    walk->locations[0] = vanished;
    return stacks_intern(&thread->stacks, walk->locations, callers + 1);
}

void holders_released(const struct lock_call *taken_at, const uint64_t *frame)
{
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    thread_set_state(THREAD_RECORDING);
    struct host_state host = host_save();
    uint64_t stack = holder_stack(thread, taken_at, frame);
    host_restore(host);
    /* Its time does not matter: it follows the release on this thread. */
    struct lane *lane = &thread->lane;
    lane_commit(lane,
                codec_put(&lane->codec, lane->cursor, EVENT_LOCK_HOLDER, lane->codec.time, &stack));
    waits_leave(thread);
}
