#include "agent/native/scan/allocator_ranges.h"

#include "agent/core/threads/mutex.h"

#include <errno.h>
#include <sys/mman.h>

struct allocator_notes allocator_notes;

static PER_PROCESS struct mutex lock;

/* NULL past the last. */
static struct allocator_range *row_at(size_t index)
{
    return index < allocator_notes.range_count
               ? (struct allocator_range *)allocator_notes.ranges + index
               : NULL;
}

/* Not from memory_get, since a forked child must inherit them. */
static bool map_rows(void)
{
    int error_number = errno;
    void *rows = mmap(NULL, ALLOCATOR_MAX_RANGES * sizeof(struct allocator_range),
                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    errno = error_number;
    if (rows != MAP_FAILED)
        allocator_notes.ranges = (uintptr_t)rows;
    return rows != MAP_FAILED;
}

static struct allocator_range *free_row(void)
{
    struct allocator_range *row;
    for (size_t i = 0; (row = row_at(i)); i++) {
        if (!row->end)
            return row;
    }
    if (allocator_notes.range_count == ALLOCATOR_MAX_RANGES ||
        (!allocator_notes.ranges && !map_rows()))
        return NULL;
    return row_at(allocator_notes.range_count++);
}

static void add(uint64_t start, uint64_t end, enum mapper mapper)
{
    struct allocator_range *row = free_row();
    if (!row) {
        allocator_notes.lacks_ranges = true;
        return;
    }
    row->start = start;
    row->mapper = mapper;
    row->end = end;
}

/* Most heaps grow at one end, and so need few rows. */
static bool extend_neighbour(uint64_t start, uint64_t end, enum mapper mapper)
{
    struct allocator_range *row;
    for (size_t i = 0; (row = row_at(i)); i++) {
        if (!row->end || row->mapper != mapper || (row->end != start && row->start != end))
            continue;
        if (row->end == start)
            row->end = end;
        else
            row->start = start;
        return true;
    }
    return false;
}

static bool overlaps(const struct allocator_range *row, uint64_t start, uint64_t end)
{
    return row->end > start && row->start < end;
}

/* What stays is in some row at every moment, for the sake of a scan or a fork. */
static enum mapper cut_out(uint64_t start, uint64_t end)
{
    enum mapper mapper = MAPPER_PROGRAM;
    struct allocator_range *row;
    for (size_t i = 0; (row = row_at(i)); i++) {
        if (!overlaps(row, start, end))
            continue;
        mapper = (enum mapper)row->mapper;
        if (row->start < start && row->end > end)
            add(end, row->end, mapper);
        if (row->start < start)
            row->end = start;
        else if (row->end > end)
            row->start = end;
        else
            row->end = 0;
    }
    return mapper;
}

static bool is_listed(uint64_t start, uint64_t end)
{
    struct allocator_range *row;
    for (size_t i = 0; (row = row_at(i)); i++) {
        if (overlaps(row, start, end))
            return true;
    }
    return false;
}

enum mapper allocator_ranges_set(const void *address, uint64_t size, enum mapper mapper)
{
    uint64_t start = (uintptr_t)address;
    uint64_t end = start + size;
    if (!size || !allocator_ranges_are_wanted() ||
        (mapper == MAPPER_PROGRAM && !is_listed(start, end)))
        return MAPPER_PROGRAM;
    mutex_lock_without_signals(&lock);
    enum mapper earlier = cut_out(start, end);
    if (mapper != MAPPER_PROGRAM && !extend_neighbour(start, end, mapper))
        add(start, end, mapper);
    mutex_unlock(&lock);
    return earlier;
}
