#include "daemon/symbols/perf_map_index.h"

#include "common/io.h"
#include "common/macros.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_FILE_BYTES (UINT64_C(4) << 30)

enum { MAX_ENTRIES = 1 << 24 };
/* A line goes into the smallest buckets that are no smaller than its code, and so into two at most.
 */
enum { FIRST_SHIFT = 10, SHIFT_STEP = 6, LAST_SHIFT = 46 };

static uint64_t bucket_key(uint64_t address, unsigned shift)
{
    return address >> shift << 8 | shift;
}

static void take_line(void *context, const struct perf_map_line *line)
{
    struct perf_map_index *index = context;
    struct perf_map_entry entry = {line->start, line->size, line->name_position, 0, 0};
    if (!line->is_whole)
        index->unfinished = entry;
    if (!line->is_whole || line->size > UINT64_C(1) << LAST_SHIFT)
        return;
    entry.name_size = (uint32_t)MIN(line->name_size, PERF_MAP_MAX_NAME - 1);
    unsigned shift = FIRST_SHIFT;
    while (line->size > UINT64_C(1) << shift)
        shift += SHIFT_STEP;
    uint64_t last_key = bucket_key(line->start + line->size - 1, shift);
    for (uint64_t key = bucket_key(line->start, shift); key <= last_key; key += 1 << 8) {
        entry.previous = (uint32_t)map_get(&index->buckets, key);
        if (index->entries.count == MAX_ENTRIES ||
            !array_append(&index->entries, sizeof entry, &entry, 1) ||
            !map_put(&index->buckets, key, index->entries.count))
            index->trouble = "it has too many lines";
    }
}

static const char *objection_to(const struct stat *file, const struct perf_map_source *source)
{
    if (!S_ISREG(file->st_mode))
        return S_ISLNK(file->st_mode) ? "it is a symbolic link" : "it is not a regular file";
    for (size_t i = 0; i < ARRAY_SIZE(source->owners); i++) {
        if (file->st_uid == source->owners[i])
            return NULL;
    }
    return "it belongs to another user";
}

/* Keeps the file that it has if none has the name now, since a runtime may remove its map. */
static void reopen(struct perf_map_index *index, const struct perf_map_source *source)
{
    char path[32];
    snprintf(path, sizeof path, PERF_MAP_NAME, source->pid);
    /* Opening a FIFO or a device has effects, so the file is judged first. */
    int handle = openat(source->folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    if (handle >= 0 && fstat(handle, &file) == 0 &&
        !(index->is_open && file.st_ino == index->reader.inode) &&
        !(index->trouble = objection_to(&file, source))) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && index->is_open)
            close(index->fd);
        index->fd = fd >= 0 ? fd : index->fd;
        index->is_open |= fd >= 0;
        index->trouble = fd >= 0 ? NULL : "the daemon could not open it";
    }
    io_close(&handle);
}

static void forget_lines(struct perf_map_index *index)
{
    array_deinit(&index->entries);
    map_deinit(&index->buckets);
}

bool perf_map_index_update(struct perf_map_index *index, const struct perf_map_source *source)
{
    reopen(index, source);
    struct stat file;
    if (!index->is_open || fstat(index->fd, &file) < 0)
        return false;
    bool restarts = perf_map_restarts(&index->reader, index->fd, &file);
    if (restarts)
        forget_lines(index);
    uint64_t size = MIN((uint64_t)file.st_size, MAX_FILE_BYTES);
    if (size < (uint64_t)file.st_size)
        index->trouble = "it is larger than 4 GiB";
    if (size == index->reader.size && !restarts)
        return false;
    if (!index->reader.size &&
        perf_map_index_continues(index, source->stale_bytes, source->stale_tail))
        index->reader.next = source->stale_bytes;
    index->unfinished = (struct perf_map_entry){0};
    char buffer[PERF_MAP_BUFFER_BYTES];
    perf_map_read(&index->reader, index->fd, size, buffer, take_line, index);
    return true;
}

bool perf_map_index_continues(const struct perf_map_index *index, uint64_t bytes, uint64_t tail)
{
    return !bytes || (index->is_open && perf_map_tail(index->fd, bytes) == tail);
}

static void consider(struct perf_map_match *match, const struct perf_map_entry *entry,
                     uint64_t address, uint64_t bytes)
{
    if (address - entry->start >= entry->size)
        return;
    uint64_t position = entry->name_position;
    if (position > bytes && (!match->later || position < match->later->name_position))
        match->later = entry;
    if (position <= bytes && (!match->earlier || position > match->earlier->name_position))
        match->earlier = entry;
}

struct perf_map_match perf_map_index_find(const struct perf_map_index *index, uint64_t address,
                                          uint64_t first_byte, uint64_t bytes)
{
    struct perf_map_match match = {0};
    consider(&match, &index->unfinished, address, bytes);
    for (unsigned shift = FIRST_SHIFT; shift <= LAST_SHIFT; shift += SHIFT_STEP) {
        for (uint64_t link = map_get(&index->buckets, bucket_key(address, shift)); link;) {
            const struct perf_map_entry *entry =
                ARRAY_AT(&index->entries, struct perf_map_entry, link - 1);
            if (entry->name_position <= (match.earlier ? match.earlier->name_position : first_byte))
                break;
            consider(&match, entry, address, bytes);
            link = entry->previous;
        }
    }
    return match;
}

bool perf_map_index_name(const struct perf_map_index *index, const struct perf_map_entry *entry,
                         char out[PERF_MAP_MAX_NAME])
{
    size_t size = entry->name_size;
    if (!size || pread(index->fd, out, size, (off_t)entry->name_position) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)out[i] < ' ')
            out[i] = '?';
    }
    out[size] = '\0';
    return perf_map_index_continues(index, index->reader.size, index->reader.tail);
}

void perf_map_index_deinit(struct perf_map_index *index)
{
    if (index->is_open)
        close(index->fd);
    forget_lines(index);
    *index = (struct perf_map_index){0};
}
