#include "agent/mono/iomap/windows_path.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static const char separators[] = "/\\";

/* The program's locale must not matter. All of these letters take one or two bytes in UTF-8. */
static unsigned to_lower(unsigned c)
{
    static const struct {
        uint16_t first, last, step, distance;
    } capitals[] = {
        {'A', 'Z', 1, 32},     {0xc0, 0xd6, 1, 32},   {0xd8, 0xde, 1, 32},   {0x100, 0x12e, 2, 1},
        {0x132, 0x136, 2, 1},  {0x139, 0x147, 2, 1},  {0x14a, 0x176, 2, 1},  {0x179, 0x17d, 2, 1},
        {0x391, 0x3ab, 1, 32}, {0x400, 0x40f, 1, 80}, {0x410, 0x42f, 1, 32},
    };
    for (size_t i = 0; i < sizeof capitals / sizeof *capitals && c >= capitals[i].first; i++) {
        if (c <= capitals[i].last && (c - capitals[i].first) % capitals[i].step == 0)
            return c + capitals[i].distance;
    }
    return c;
}

static unsigned take_folded(const char **text)
{
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return to_lower(bytes[0]);
    if ((bytes[0] & 0xe0) != 0xc0 || (bytes[1] & 0xc0) != 0x80)
        return (unsigned)bytes[0] << 16;
    (*text)++;
    return to_lower((bytes[0] & 0x1fU) << 6 | (bytes[1] & 0x3fU));
}

static bool is_same_name(const char *a, const char *b)
{
    while (*a && *b) {
        if (take_folded(&a) != take_folded(&b))
            return false;
    }
    return *a == *b;
}

/* Respells `name`, which ends `path`, as its folder has it. Of several, the first in byte order. */
static bool respell(char *path, char *name)
{
    char initial = *name;
    *name = '\0';
    int folder = open(name == path ? "." : path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *name = initial;
    if (folder < 0)
        return false;
    bool found = false;
    size_t length = strlen(name);
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const void *)(entries + at);
            if (strlen(entry->d_name) == length && is_same_name(entry->d_name, name) &&
                (!found || strcmp(entry->d_name, name) < 0)) {
                memcpy(name, entry->d_name, length);
                found = true;
            }
        }
    }
    close(folder);
    return found;
}

static bool exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0;
}

/* Respells the end of the path, and its folders too if they are missing. */
static bool find(char *path, bool may_be_new)
{
    size_t length = strlen(path);
    for (;;) {
        char *slash = strrchr(path, '/');
        if (exists(path) || !slash || slash == path)
            break;
        *slash = '\0';
    }
    for (;;) {
        char *slash = strrchr(path, '/');
        char *end = path + strlen(path);
        bool is_last = end == path + length;
        if (!exists(path) && !respell(path, slash ? slash + 1 : path))
            return is_last && may_be_new;
        if (is_last)
            return true;
        *end = '/';
    }
}

bool windows_path_match(const char *path, bool may_be_new, char match[PATH_MAX])
{
    size_t length = strnlen(path, PATH_MAX);
    if (!length || length == PATH_MAX)
        return false;
    memcpy(match, path, length + 1);
    for (char *at = match; (at = strpbrk(at, separators));)
        *at++ = '/';
    return find(match, may_be_new) && strcmp(match, path) != 0;
}
