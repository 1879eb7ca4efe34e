#include "common/procfs/status.h"

#include "common/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool status_read(pid_t tid, struct status *status)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    return io_read_text(path, status->text, sizeof status->text) > 0;
}

static const char *status_line(const struct status *status, const char *label)
{
    char start[32];
    int length = snprintf(start, sizeof start, "\n%s:\t", label);
    const char *line = strstr(status->text, start);
    return line ? line + length : "";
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
