#ifndef COMMON_UTF8_H
#define COMMON_UTF8_H

#include <stddef.h>
#include <stdint.h>

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* Returns the length of the character at `text`, or 0 if it is not valid. */
size_t utf8_read(const char *text, uint32_t *code);

#endif
