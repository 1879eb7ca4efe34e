/* Strings in buffers of a fixed size, which are cut to fit. Nothing here allocates. */
#ifndef COMMON_STRINGS_H
#define COMMON_STRINGS_H

#include "common/macros.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* In a function whose last named parameter is `format`: prints its arguments into an array. */
#define STRING_FORMAT(buffer, format)                                                              \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
        va_end(arguments);                                                                         \
    } while (0)

/* Adds to the end, after `separator` unless the string is still empty. */
void string_append(char *string, size_t size, const char *separator, const char *format, ...)
    PRINTF(4, 5);
#define STRING_APPEND(buffer, ...) string_append(buffer, sizeof(buffer), __VA_ARGS__)

/* Returns the length of the copy. Unlike snprintf, it touches few of libc's pages. */
static inline size_t string_copy(char *string, size_t size, const char *source)
{
    size_t length = strnlen(source, size - 1);
    memcpy(string, source, length);
    string[length] = '\0';
    return length;
}

static inline bool string_starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

#endif
