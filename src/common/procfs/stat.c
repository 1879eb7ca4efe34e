#include "common/procfs/stat.h"

#include "common/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_FIELD = 2 };

bool stat_find_field(pid_t tid, enum stat_field field, uint64_t *out)
{
    char path[32];
    char text[2048] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    io_read_text(path, text, sizeof text);
    /* The name may have spaces and brackets in it. */
    const char *at = strrchr(text, ')');
    for (unsigned number = NAME_FIELD; at && number < field; number++)
        at = strchr(at + 1, ' ');
    *out = at ? strtoull(at, NULL, 10) : 0;
    return at;
}

uint64_t stat_read_field(pid_t tid, enum stat_field field)
{
    uint64_t value;
    stat_find_field(tid, field, &value);
    return value;
}
