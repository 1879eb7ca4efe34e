#include "common/origin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ORIGIN_DIGITS = 16 };

size_t origin_append(char *text, size_t size, size_t capacity, const struct origin *origin)
{
    if (!origin || size + ORIGIN_MAX_TEXT > capacity)
        return size;
    text[size++] = '\0';
    return size + (size_t)snprintf(text + size, ORIGIN_MAX_TEXT - 1, "%016" PRIx64 "%s",
                                   origin->identity, origin->assemblies);
}

bool origin_parse(const char *text, size_t size, struct origin *out)
{
    if (size < ORIGIN_DIGITS)
        return false;
    char digits[ORIGIN_DIGITS + 1] = "";
    out->identity = strtoull(memcpy(digits, text, ORIGIN_DIGITS), NULL, 16);
    snprintf(out->assemblies, sizeof out->assemblies, "%.*s", (int)(size - ORIGIN_DIGITS),
             text + ORIGIN_DIGITS);
    return true;
}

int origin_plain_length(const char *name)
{
    const char *mark = strstr(name, ORIGIN_MARK);
    return (int)(mark ? (size_t)(mark - name) : strlen(name));
}
