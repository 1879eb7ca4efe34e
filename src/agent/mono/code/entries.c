#include "agent/mono/code/entries.h"

#include "agent/core/stream/definitions.h"
#include "common/memory.h"

/* The table cannot move while threads count in it. Only the pages that are used take memory. */
enum { CAPACITY = 1 << 19, MAX_ENTRIES = CAPACITY / 2 };

struct entry {
    _Atomic(const MonoMethod *) method; /* set last, and never cleared */
    _Atomic uint64_t count;
    _Atomic enum entry_use use;
};

_Atomic bool entries_are_alone;
static _Atomic(struct entry *) table;
static size_t used; /* under the definitions lock */

/* The method's entry, or the free one where it would go. */
static struct entry *probe(const MonoMethod *method)
{
    struct entry *entries = table;
    size_t index = hash_u64((uintptr_t)method) % CAPACITY;
    while (entries[index].method && entries[index].method != method)
        index = (index + 1) % CAPACITY;
    return &entries[index];
}

static struct entry *find(const MonoMethod *method)
{
    struct entry *entry = table ? probe(method) : NULL;
    return entry && entry->method == method ? entry : NULL;
}

bool entries_set_use(MonoMethod *method, enum entry_use use)
{
    definitions_lock();
    if (use && !table)
        table = memory_get(CAPACITY * sizeof(struct entry));
    struct entry *entry = find(method);
    if (!entry && use && table && used < MAX_ENTRIES) {
        entry = probe(method);
        used++;
    }
    if (entry) {
        entry->use = use;
        entry->method = method;
    }
    if (use == ENTRY_ONLY)
        entries_are_alone = true;
    definitions_unlock();
    return entry || !use;
}

enum entry_use entries_use(const MonoMethod *method)
{
    const struct entry *entry = find(method);
    return entry ? entry->use : ENTRY_UNUSED;
}

void entries_add(const MonoMethod *method, uint64_t count)
{
    struct entry *entry = find(method);
    if (entry && entry->use)
        atomic_fetch_add_explicit(&entry->count, count, memory_order_relaxed);
}

uint64_t entries_take(const MonoMethod *method)
{
    struct entry *entry = find(method);
    return entry ? atomic_exchange(&entry->count, 0) : 0;
}
