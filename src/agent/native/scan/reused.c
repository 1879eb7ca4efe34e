#include "agent/native/scan/reused.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/session.h"
#include "agent/core/syscall_x86_64.h"
#include "agent/native/builtin/builtin.h"
#include "agent/native/heap/allocator.h"
#include "agent/native/scan/allocator_ranges.h"
#include "agent/native/scan/slack.h"
#include "common/linux.h"
#include "protocol/scan.h"

#include <fcntl.h>
#include <sys/syscall.h>

/* A run that did not ask for leaks pays for no more than this. */
enum { UNASKED_BYTES = 4 << 20 };
/* From this size on, it pays to ask the kernel which pages were ever used. */
enum { LARGE_BYTES = 1 << 20, PAGES_AT_ONCE = 32 };
enum { LOWEST_ADDRESS = 64 << 10, ADDRESS_BITS = 47 };

_Atomic bool reused_clears_entries;

static struct allocator real;
static _Atomic size_t spent;

bool reused_has_stopped(void)
{
    return spent > UNASKED_BYTES;
}

static void clear_words(uintptr_t start, uintptr_t end)
{
    for (uint64_t *word = (uint64_t *)start; (uintptr_t)(word + 1) <= end; word++) {
        if (*word >= LOWEST_ADDRESS && !(*word >> ADDRESS_BITS))
            *word = 0;
    }
    if (agent_settings.exit_scan != EXIT_SCAN_ALL)
        atomic_fetch_add_explicit(&spent, end - start, memory_order_relaxed);
}

/* Returns how far it came. The calls are direct, to keep errno and to be no cancellation points. */
static NOINLINE uintptr_t clear_used_pages(uintptr_t at, uintptr_t end)
{
    long pagemap = syscall_directly(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/pagemap",
                                    O_RDONLY | O_CLOEXEC, 0);
    if (pagemap < 0)
        return at;
    uint64_t pages[PAGES_AT_ONCE] = {0};
    while (at < end && syscall_directly(SYS_pread64, pagemap, (long)pages, sizeof pages,
                                        (long)(at / PAGE_BYTES * sizeof *pages)) == sizeof pages) {
        for (size_t i = 0; i < PAGES_AT_ONCE && at < end; i++) {
            uintptr_t next = MIN(at - at % PAGE_BYTES + PAGE_BYTES, end);
            if (pages[i] & (LINUX_PAGE_PRESENT | LINUX_PAGE_SWAPPED))
                clear_words(at, next);
            at = next;
        }
    }
    syscall_directly(SYS_close, pagemap, 0, 0, 0);
    return at;
}

static void clear(const void *block, size_t kept, size_t size)
{
    uintptr_t start = ((uintptr_t)block + kept + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    uintptr_t end = (uintptr_t)block + size;
    if (start < end)
        clear_words(end - start < LARGE_BYTES ? start : clear_used_pages(start, end), end);
}

/*
 * For an aligned block, tcmalloc's debug build gives a usable size that reaches past the block's
 * end. It has no slack at all, so that of aligned blocks counts only once another block had some.
 */
size_t reused_extent(const char *function, size_t size, size_t usable)
{
    static _Atomic bool has_slack;
    if (usable <= size)
        return size;
    if (!atomic_load_explicit(&has_slack, memory_order_relaxed)) {
        if (strstr(function, "align") || strstr(function, "valloc"))
            return size;
        has_slack = true;
    }
    return usable;
}

/* Returns `block`, which may be NULL. */
static void *cleared(const char *function, void *block, size_t kept, size_t size)
{
    if (reused_has_stopped())
        allocator = real;
    size_t usable = block ? slack_usable_size(block) : 0;
    if (block)
        clear(block, kept, reused_extent(function, size, usable));
    return block;
}

void reused_clear_entry(void *block, size_t kept, size_t size)
{
    if (reused_has_stopped())
        reused_clears_entries = false;
    if (block)
        clear(block, kept, size);
}

void reused_note_uncleared(void)
{
    allocator_notes.has_cleared = false;
}

#define DEFINE_CLEARING(name, parameters, arguments)                                               \
    static void *clearing_##name parameters                                                        \
    {                                                                                              \
        return cleared(#name, real.name arguments, 0, size);                                       \
    }

DEFINE_CLEARING(malloc, (size_t size), (size))
DEFINE_CLEARING(memalign, (size_t alignment, size_t size), (alignment, size))
DEFINE_CLEARING(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
DEFINE_CLEARING(valloc, (size_t size), (size))
DEFINE_CLEARING(pvalloc, (size_t size), (size))

static int clearing_posix_memalign(void **out, size_t alignment, size_t size)
{
    int result = real.posix_memalign(out, alignment, size);
    if (result == 0)
        cleared("posix_memalign", *out, 0, size);
    return result;
}

static void *clearing_realloc(void *block, size_t size)
{
    size_t kept = block ? slack_usable_size(block) : 0;
    void *moved = real.realloc(block, size);
    if (block && !kept)
        return moved;
    return cleared("realloc", moved, moved == block ? kept : MIN(kept, size), size);
}

/* A function that the library lacks is glibc's, and so are its blocks. */
#define WRAP(name)                                                                                 \
    (allocator.name = dynsym_behind(#name) == allocator_module() ? clearing_##name : real.name)

/* The table is changed, so that the hooks pay nothing while nothing is cleared. */
static void start(void)
{
    if (session_serial > 1 || !scan_is_due_at_exit() || agent_settings.mode & MODE_SAMPLED ||
        agent_settings.since_attach)
        return;
    reused_clears_entries = true;
    allocator_notes.has_cleared = builtin_has_hooks() || slack_is_known() || allocator_is_glibc();
    if (!slack_is_known())
        return;
    real = allocator;
    WRAP(malloc);
    WRAP(realloc);
    WRAP(memalign);
    WRAP(aligned_alloc);
    WRAP(posix_memalign);
    WRAP(valloc);
    WRAP(pvalloc);
}

const struct agent_part reused_part = {.start = start};
