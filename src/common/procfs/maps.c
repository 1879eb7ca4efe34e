#include "common/procfs/maps.h"

#include "common/io.h"
#include "common/strings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct reader {
    struct maps_buffer *buffer;
    maps_taker *take;
    void *context;
    struct maps_entry entry; /* its end is 0 once it has been yielded */
    uint64_t listed_end;
};

static void yield(struct reader *reader, const char *flags)
{
    struct maps_entry *entry = &reader->entry;
    if (entry->end > reader->listed_end) {
        entry->unlisted_start = MAX(entry->start, reader->listed_end);
        entry->flags = flags;
        reader->listed_end = entry->end;
        reader->take(reader->context, entry);
    }
    entry->end = 0;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void read_heading(struct reader *reader, char *line)
{
    static const char mark[] = " (deleted)";
    yield(reader, "");
    struct maps_entry entry = {.start = strtoull(line, &line, 16), .path = reader->buffer->path};
    entry.end = strtoull(line + (*line == '-'), &line, 16);
    if (strnlen(line, sizeof " rwxp") < sizeof " rwxp")
        return;
    entry.readable = line[1] == 'r';
    entry.writable = line[2] == 'w';
    entry.executable = line[3] == 'x';
    entry.shared = line[4] == 's';
    entry.offset = strtoull(line + 5, &line, 16);
    line += strspn(line, " ");
    entry.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line += strspn(line, " ");
    size_t length = strlen(line);
    entry.deleted = length > strlen(mark) && strcmp(line + length - strlen(mark), mark) == 0;
    length = MIN(length - (entry.deleted ? strlen(mark) : 0), sizeof reader->buffer->path - 1);
    memcpy(reader->buffer->path, line, length);
    reader->buffer->path[length] = '\0';
    reader->entry = entry;
}

static uint64_t bytes_in(const char *line)
{
    return strtoull(strchr(line, ':') + 1, NULL, 10) * 1024;
}

static void read_line(struct reader *reader, char *line)
{
    if (*line < 'A' || *line > 'Z')
        read_heading(reader, line);
    else if (string_starts_with(line, "Rss:"))
        reader->entry.resident_bytes = bytes_in(line);
    else if (string_starts_with(line, "Anonymous:") || string_starts_with(line, "Swap:") ||
             string_starts_with(line, "Private_Hugetlb:") ||
             string_starts_with(line, "Shared_Hugetlb:"))
        reader->entry.private_bytes += bytes_in(line);
    else if (string_starts_with(line, "VmFlags:"))
        yield(reader, line + strlen("VmFlags:"));
}

static int read_lines(struct reader *reader, int fd)
{
    char *text = reader->buffer->text;
    for (size_t held = 0;;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(read(fd, text + held, sizeof reader->buffer->text - held));
        if (size <= 0)
            return size < 0 ? -errno : held ? -ENAMETOOLONG : 0;
        char *line = text;
        char *end = text + held + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            read_line(reader, line);
        }
        held = (size_t)(end - line);
        memmove(text, line, held);
    }
}

int maps_read(const char *path, struct maps_buffer *buffer, maps_taker *take, void *context)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct reader reader = {buffer, take, .context = context};
    int rc = read_lines(&reader, fd);
    io_close(&fd);
    if (rc == 0)
        yield(&reader, "");
    return rc;
}
