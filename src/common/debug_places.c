#include "common/debug_places.h"

#include "common/macros.h"
#include "common/strings.h"

#include <unistd.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

static PRINTF(2, 3) void visit(struct debug_places places, const char *format, ...)
{
    char path[PATH_MAX];
    STRING_FORMAT(path, format);
    places.visit(places.context, path);
}

void debug_places_by_id(struct debug_places places, const struct build_id *id, const char *suffix)
{
    if (*id->hex)
        visit(places, SYSTEM_FOLDER "/.build-id/%.2s/%s%s", id->hex, id->hex + 2, suffix);
}

void debug_places_near(struct debug_places places, const char *path, const char *name,
                       const char *suffix)
{
    int length = (int)(basename(path) - path);
    visit(places, "%.*s%s%s", length, path, name, suffix);
    visit(places, "%.*s.debug/%s%s", length, path, name, suffix);
    for (int at = 0; at < length; at++) {
        if (path[at] == '/')
            visit(places, SYSTEM_FOLDER "%.*s%s%s", length - at, path + at, name, suffix);
    }
}

void debug_places_of_module(struct debug_places places, const char *path, const char *link,
                            bool has_build_id)
{
    if (*link)
        debug_places_near(places, path, link, "");
    if (has_build_id)
        debug_places_near(places, path, basename(path), ".debug");
}

bool debug_places_current_path(int fd, char out[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, out, PATH_MAX - 1);
    out[MAX(length, 0)] = '\0';
    char *mark = strstr(basename(out), " (deleted)");
    if (mark)
        *mark = '\0';
    return length > 0;
}
