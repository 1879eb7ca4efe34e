#include "common/procfs/status.h"

#include "common/io.h"
#include "common/strings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool status_read_file(const char *path, struct status *status)
{
    static const char groups[] = "\nGroups:";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = status->text;
    size_t size = 0;
    for (ssize_t got;
         (got = TEMP_FAILURE_RETRY(read(fd, text + size, sizeof status->text - 1 - size))) > 0;) {
        text[size += (size_t)got] = '\0';
        /* A user may be in 65,536 groups, and the lines that matter come after theirs. */
        char *list = strstr(text, groups);
        if (list) {
            list += strlen(groups);
            size_t length = strcspn(list, "\n");
            memmove(list, list + length, (size_t)(text + size - list) - length);
            size -= length;
        }
    }
    text[size] = '\0';
    io_close(&fd);
    return size;
}

bool status_read(pid_t tid, struct status *status)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    return status_read_file(path, status);
}

static const char *status_line(const struct status *status, const char *label)
{
    size_t length = strlen(label);
    for (const char *line = status->text; (line = strchr(line, '\n'));) {
        if (strncmp(++line, label, length) == 0 && string_starts_with(line + length, ":\t"))
            return line + length + strlen(":\t");
    }
    return "";
}

uint64_t status_number(const struct status *status, const char *label, int base)
{
    const char *line = status_line(status, label);
    const char *last = memrchr(line, '\t', strcspn(line, "\n"));
    return strtoull(last ? last : line, NULL, base);
}

uint64_t status_read_number(pid_t tid, const char *label)
{
    struct status status;
    status_read(tid, &status);
    return status_number(&status, label, 10);
}

char status_state(const struct status *status)
{
    return *(*status_line(status, "State") ? status_line(status, "State") : "X");
}

bool status_has_capability(const struct status *status, int capability)
{
    return status_number(status, "CapEff", 16) >> capability & 1;
}
