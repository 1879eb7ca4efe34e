#include "agent/core/budget.h"

#include "agent/core/agent.h"
#include "common/io.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { SHARE = 16, RESERVE = 8 };
/* Enough for a start, which so need not look at the limits. */
enum { ALWAYS_ALLOWED = 1 << 20 };
/* A hook that is refused asks again at its next call, and looking takes system calls. */
enum { REFUSALS_BETWEEN_LOOKS = 1024 };
enum { STATM_SIZE = 0, STATM_DATA = 5 };

static PER_IMAGE _Atomic size_t mapped;
static PER_IMAGE _Atomic size_t refused_size;
static PER_IMAGE _Atomic unsigned refusals;
static PER_IMAGE _Atomic bool is_tight;

/* 0 if it cannot be read. */
static size_t used_by_process(unsigned column)
{
    char text[96];
    if (io_read_text("/proc/thread-self/statm", text, sizeof text) <= 0)
        return 0;
    char *next = text;
    for (; column; column--)
        strtoul(next, &next, 10);
    return strtoul(next, NULL, 10) * PAGE_BYTES;
}

static bool fits(__rlimit_resource_t resource, unsigned column, size_t total, size_t added)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return true;
    size_t share = limit.rlim_cur / SHARE;
    size_t used = used_by_process(column) + added;
    if (total > share / 2 || used > limit.rlim_cur - limit.rlim_cur / RESERVE * 2)
        is_tight = true;
    return total <= share && used <= limit.rlim_cur - limit.rlim_cur / RESERVE;
}

static bool allows(size_t total, size_t added)
{
    if (total <= ALWAYS_ALLOWED)
        return true;
    if (refused_size && added >= refused_size && ++refusals % REFUSALS_BETWEEN_LOOKS)
        return false;
    is_tight = false;
    bool is_allowed =
        fits(RLIMIT_AS, STATM_SIZE, total, added) && fits(RLIMIT_DATA, STATM_DATA, total, added);
    if (!is_allowed || added >= refused_size)
        refused_size = is_allowed ? 0 : added;
    return is_allowed;
}

bool budget_take(size_t size)
{
    bool is_allowed = allows(atomic_fetch_add(&mapped, size) + size, size);
    if (!is_allowed)
        budget_give_back(size);
    return is_allowed;
}

void budget_give_back(size_t size)
{
    atomic_fetch_sub(&mapped, size);
}

bool budget_is_ample(void)
{
    return !is_tight;
}

void budget_note_shortage(void)
{
    is_tight = true;
    atomic_store(&agent_control->lacked_memory, true);
}
