/*
 * The stack that the calling thread was born with, as far down as it has been explored. Unlike a
 * fiber's, it stays mapped, so any word of it may be read on a guess.
 */
#ifndef AGENT_CORE_STACKS_OWN_STACK_H
#define AGENT_CORE_STACKS_OWN_STACK_H

#include "agent/core/agent.h"

struct own_stack {
    uintptr_t low, high;
    uintptr_t floor, ceiling; /* where frames may lie; both 0 until measured */
    bool is_first_thread;
    bool is_explored; /* its guard page has been found */
};

extern INTERNAL THREAD_LOCAL struct own_stack own_stack;

ALWAYS_INLINE bool own_stack_holds(const void *first, const void *last)
{
    return (uintptr_t)first >= own_stack.low && (uintptr_t)last < own_stack.high;
}

/* Extends it down to `first`, if a walk from there has ended at `last`, near its top. */
void own_stack_explore(const void *first, const void *last);

/* The bytes left below a stack pointer. 0 if that is not known to be on this stack. */
size_t own_stack_room(uintptr_t position);
/* Another stack begins there. If that is within this one, no room is known from now on. */
void own_stack_note_other(const void *start);

/* For any page; it never faults. */
bool page_is_readable(uintptr_t page);

#endif
