#include "common/glibc/libraries.h"

#include "common/macros.h"
#include "common/strings.h"

#include <stdio.h>
#include <string.h>

enum glibc_library glibc_library_of(const char *path)
{
    /* Before 2.34, the files are named for the version, as in libc-2.31.so. */
    static const struct {
        const char *start;
        enum glibc_library library;
    } names[] = {
        {"libc.so.6", GLIBC_LIBC},          {"libc-2.", GLIBC_LIBC},
        {"libpthread.so.0", GLIBC_THREADS}, {"libpthread-2.", GLIBC_THREADS},
        {"ld-linux", GLIBC_LOADER},         {"ld-2.", GLIBC_LOADER},
    };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (string_starts_with(slash ? slash + 1 : path, names[i].start))
            return names[i].library;
    }
    return GLIBC_NONE;
}

bool glibc_is_call_stub(const char *function)
{
    return strstr(function, "syscall_cancel") || strstr(function, "futex_abstimed_wait") ||
           strstr(function, "futex_wait");
}

const char *glibc_without_alias(const char *symbol)
{
    return string_starts_with(symbol, "__GI_") ? symbol + strlen("__GI_") : symbol;
}

const char *glibc_error_text(int number)
{
#if __GLIBC_PREREQ(2, 32)
    const char *text = strerrordesc_np(number);
#else
    /* Later versions keep this table for the programs that were built with it. */
    const char *text = number >= 0 && number < _sys_nerr ? _sys_errlist[number] : NULL;
#endif
    return text ? text : "Unknown error";
}
