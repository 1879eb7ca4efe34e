#include "agent/native/heap/clearing.h"

#include "agent/native/heap/allocator.h"
#include "agent/native/scan/scan.h"
#include "common/glibc/libraries.h"
#include "protocol/scan.h"

/* A run that did not ask for leaks pays for no more than this. */
enum { UNASKED_BYTES = 4 << 20 };
enum { LOWEST_ADDRESS = 64 << 10 };

#define ADDRESS_LIMIT (UINT64_C(1) << 47)

_Atomic bool clearing_is_on;
static _Atomic size_t spent;

bool clearing_has_stopped(void)
{
    return spent > UNASKED_BYTES;
}

static void spend(size_t size)
{
    if (atomic_fetch_add_explicit(&spent, size, memory_order_relaxed) + size > UNASKED_BYTES)
        clearing_is_on = false;
}

void clearing_clear(void *block, size_t kept, size_t size)
{
    if (kept >= size || !glibc_is_arena_block(block, size))
        return;
    if (agent_settings.exit_scan != EXIT_SCAN_ALL)
        spend(size + glibc_block_overhead(size));
    /* Only what could be a pointer: new pages stay untouched, and MALLOC_PERTURB_ keeps working. */
    uint64_t *words = block;
    for (size_t i = kept / sizeof *words; i < size / sizeof *words; i++) {
        if (words[i] >= LOWEST_ADDRESS && words[i] < ADDRESS_LIMIT)
            words[i] = 0;
    }
}

static void start(void)
{
    clearing_is_on = scan_is_due_at_exit() && !(agent_settings.mode & MODE_SAMPLED) &&
                     !agent_settings.since_attach &&
                     glibc_library_of(allocator_module()->l_name) == GLIBC_LIBC;
}

const struct agent_part clearing_part = {.start = start};
