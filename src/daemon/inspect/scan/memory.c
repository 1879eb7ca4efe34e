/*
 * By /proc/PID/mem, which reads protected pages too. process_vm_readv pins pages, and so would
 * make the kernel copy each one that an image still shares with its program.
 */
#include "daemon/inspect/scan/memory.h"

#include "common/io.h"
#include "common/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int open_file(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct memory *memory_open(pid_t pid, _Atomic uint64_t *heartbeat)
{
    struct memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    memory->heartbeat = heartbeat;
    memory->pagemap = open_file(pid, "pagemap");
    if ((memory->fd = open_file(pid, "mem")) >= 0)
        return memory;
    int cause = errno;
    memory_close(memory);
    errno = cause;
    return NULL;
}

void memory_close(struct memory *memory)
{
    if (!memory)
        return;
    io_close(&memory->fd);
    io_close(&memory->pagemap);
    free(memory);
}

bool memory_read(const struct memory *memory, uint64_t address, void *out, size_t size)
{
    return pread(memory->fd, out, size, (off_t)address) == (ssize_t)size;
}

void memory_fill(struct memory *memory, uint64_t address, uint64_t limit)
{
    atomic_fetch_add(memory->heartbeat, 1);
    size_t size = limit - address < MEMORY_WINDOW ? limit - address : MEMORY_WINDOW;
    ssize_t got = memory->gone ? 0 : pread(memory->fd, memory->words, size, (off_t)address);
    memory->gone = got == 0;
    memory->start = address;
    memory->end = address + (got > 0 ? (uint64_t)got : 0);
}

/* As if it were present, where that cannot be read. */
static uint64_t entry_of(struct memory *memory, uint64_t page)
{
    if (page - memory->first_page >= memory->page_count) {
        atomic_fetch_add(memory->heartbeat, 1);
        ssize_t got = pread(memory->pagemap, memory->pages, sizeof memory->pages,
                            (off_t)(page * sizeof(uint64_t)));
        memory->first_page = page;
        memory->page_count = got > 0 ? (uint64_t)got / sizeof(uint64_t) : 0;
    }
    return memory->page_count ? memory->pages[page - memory->first_page] : LINUX_PAGE_PRESENT;
}

bool memory_is_guard(struct memory *memory, uint64_t address)
{
    uint64_t entry = entry_of(memory, address / MEMORY_PAGE);
    /* Where the kernel has no bit for it, a guard is a swapped page that cannot be brought back. */
    return entry & LINUX_PAGE_SWAPPED &&
           (entry & LINUX_PAGE_GUARD ||
            (pread(memory->fd, &(char){0}, 1, (off_t)address) < 0 && errno == EIO));
}

static bool is_touched(struct memory *memory, uint64_t page)
{
    return entry_of(memory, page) & (LINUX_PAGE_PRESENT | LINUX_PAGE_SWAPPED) &&
           !memory_is_guard(memory, page * MEMORY_PAGE);
}

bool memory_find_touched(struct memory *memory, uint64_t *start, uint64_t *end)
{
    uint64_t page = *start / MEMORY_PAGE;
    uint64_t end_page = (*end + MEMORY_PAGE - 1) / MEMORY_PAGE;
    while (page < end_page && !is_touched(memory, page))
        page++;
    *start = page * MEMORY_PAGE > *start ? page * MEMORY_PAGE : *start;
    while (page < end_page && is_touched(memory, page))
        page++;
    *end = page < end_page ? page * MEMORY_PAGE : *end;
    return *start < *end;
}
