#include "common/procfs/stat.h"

#include "common/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_FIELD = 2 };

bool stat_read(pid_t tid, struct stat_line *line)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    line->text[0] = '\0';
    return io_read_text(path, line->text, sizeof line->text) > 0;
}

bool stat_parse_field(const struct stat_line *line, enum stat_field field, uint64_t *out)
{
    /* The name may have spaces and brackets in it. */
    const char *at = strrchr(line->text, ')');
    for (unsigned number = NAME_FIELD; at && number < field; number++)
        at = strchr(at + 1, ' ');
    *out = at ? strtoull(at, NULL, 10) : 0;
    return at;
}

void stat_parse_name(const struct stat_line *line, char *name, size_t size)
{
    const char *start = strchr(line->text, '(');
    const char *end = strrchr(line->text, ')');
    snprintf(name, size, "%.*s", start && end ? (int)(end - start - 1) : 0, start ? start + 1 : "");
}

bool stat_find_field(pid_t tid, enum stat_field field, uint64_t *out)
{
    struct stat_line line;
    stat_read(tid, &line);
    return stat_parse_field(&line, field, out);
}

uint64_t stat_read_field(pid_t tid, enum stat_field field)
{
    uint64_t value;
    stat_find_field(tid, field, &value);
    return value;
}
