/*
 * Counts the calls of methods that the JIT gives no coverage counter, since their symbols have no
 * statement: implicit constructors and whatever else a compiler makes up. Threads take no lock.
 */
#ifndef AGENT_MONO_CODE_ENTRIES_H
#define AGENT_MONO_CODE_ENTRIES_H

#include "agent/mono/managed.h"

enum entry_use {
    ENTRY_UNUSED,
    ENTRY_SHARED, /* the class `calls` has chosen the method too */
    ENTRY_ONLY,   /* it reports its entry and not its exit */
};

/* Whether any method has been ENTRY_ONLY. */
extern INTERNAL _Atomic bool entries_are_alone;

/* For each method that is being compiled. False if there is no room to count it. */
bool entries_set_use(MonoMethod *method, enum entry_use use);
enum entry_use entries_use(const MonoMethod *method);
void entries_add(const MonoMethod *method, uint64_t count);
/* The count since it was last taken. */
uint64_t entries_take(const MonoMethod *method);

#endif
