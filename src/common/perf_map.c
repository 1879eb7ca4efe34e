#include "common/perf_map.h"

#include "common/hash.h"
#include "common/macros.h"

#include <unistd.h>

uint64_t perf_map_tail(int fd, uint64_t position)
{
    char bytes[256];
    size_t size = MIN(position, sizeof bytes);
    bool is_there = size && pread(fd, bytes, size, (off_t)(position - size)) == (ssize_t)size;
    return is_there ? hash_bytes(bytes, size, position) : 0;
}

bool perf_map_restarts(struct perf_map_reader *reader, int fd, const struct stat *file)
{
    bool restarts = reader->size && (reader->inode != file->st_ino ||
                                     reader->tail != perf_map_tail(fd, reader->size));
    if (restarts)
        *reader = (struct perf_map_reader){0};
    reader->inode = file->st_ino;
    return restarts;
}

static int digit_of(char letter)
{
    int lower = letter | 0x20;
    return letter >= '0' && letter <= '9' ? letter - '0'
           : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10
                                          : -1;
}

/* Takes a number and the blanks after it. NULL if there is no such thing at `at`. */
static const char *take_number(const char *at, const char *end, uint64_t *out)
{
    if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    const char *first = at;
    for (*out = 0; at < end && digit_of(*at) >= 0 && !(*out >> 60); at++)
        *out = *out << 4 | (uint64_t)digit_of(*at);
    const char *after = at;
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return first < after && after < at ? at : NULL;
}

static void give(const char *text, const char *end, uint64_t position, bool is_whole,
                 perf_map_taker *take, void *context)
{
    struct perf_map_line line = {.is_whole = is_whole};
    const char *size = take_number(text, end, &line.start);
    line.name = size ? take_number(size, end, &line.size) : NULL;
    if (!take || !line.name || line.start + line.size <= line.start)
        return;
    line.name_position = position + (uint64_t)(line.name - text);
    line.name_size = (size_t)(end - line.name);
    line.name_size -= line.name_size && end[-1] == '\r';
    take(context, &line);
}

void perf_map_read(struct perf_map_reader *reader, int fd, uint64_t size,
                   char buffer[PERF_MAP_BUFFER_BYTES], perf_map_taker *take, void *context)
{
    if (!take && reader->next + PERF_MAP_BUFFER_BYTES < size) {
        reader->next = size - PERF_MAP_BUFFER_BYTES;
        reader->is_in_long_line = true;
    }
    /* Taken first, so that a file that is written anew meanwhile is noticed next time. */
    reader->tail = perf_map_tail(fd, size);
    reader->size = size;
    for (ssize_t count = PERF_MAP_BUFFER_BYTES;
         count == PERF_MAP_BUFFER_BYTES && reader->next < size;) {
        count =
            pread(fd, buffer, MIN(size - reader->next, PERF_MAP_BUFFER_BYTES), (off_t)reader->next);
        const char *at = buffer;
        const char *end = buffer + MAX(count, 0);
        for (const char *stop; (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1) {
            if (!reader->is_in_long_line)
                give(at, stop, reader->next + (uint64_t)(at - buffer), true, take, context);
            reader->is_in_long_line = false;
        }
        bool is_long = end - at == PERF_MAP_BUFFER_BYTES;
        reader->next += (uint64_t)(at - buffer);
        if (!reader->is_in_long_line && (is_long || reader->next + (uint64_t)(end - at) == size))
            give(at, end, reader->next, is_long, take, context);
        reader->is_in_long_line |= is_long;
        reader->next += is_long ? PERF_MAP_BUFFER_BYTES : 0;
    }
}
