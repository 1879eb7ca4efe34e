#include "agent/core/stacks/callees.h"

#include "agent/core/agent.h"
#include "agent/core/stream/definitions.h"
#include "common/hash.h"

#include <string.h>

static PER_IMAGE struct map told;
/* Spares most walks the lock. An entry only ever saves a look at `told`, so it needs no order. */
static PER_IMAGE _Atomic uint64_t recent[256];

void callees_note(uint32_t location, const char *name)
{
    uint64_t key = (uint64_t)location << 32 | (uint32_t)(uintptr_t)name;
    _Atomic uint64_t *slot = &recent[hash_u64(key) % ARRAY_SIZE(recent)];
    if (atomic_load_explicit(slot, memory_order_relaxed) == key)
        return;
    struct event event = {
        .kind = EVENT_CALLEE, .field = {location}, .text = name, .text_size = strlen(name)};
    definitions_lock();
    if (map_get(&told, key) || definitions_number(&told, key, &event))
        atomic_store_explicit(slot, key, memory_order_relaxed);
    definitions_unlock();
}
