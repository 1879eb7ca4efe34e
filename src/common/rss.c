#include "common/rss.h"

#include "common/io.h"

#include <stdlib.h>
#include <string.h>

static uint64_t field_bytes(const char *status, const char *label)
{
    const char *found = strstr(status, label);
    return found ? strtoull(found + strlen(label), NULL, 10) * 1024 : 0;
}

bool rss_read(const char *status_path, struct rss *out)
{
    char status[2048];
    io_read_text(status_path, status, sizeof status);
    *out = (struct rss){field_bytes(status, "\nVmRSS:"), field_bytes(status, "\nVmHWM:")};
    return out->bytes > 0;
}
