#include "decode/report/export/escape.h"

#include "common/utf8.h"
#include "decode/report/label.h"

#include <string.h>

static const char *const replacements[][128] = {
    [SYNTAX_FOLDED] = {[';'] = ":"},
    [SYNTAX_QUOTED] = {['"'] = "\\\"", ['\\'] = "\\\\"},
    [SYNTAX_XML] =
        {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"},
};

/* Copies the characters that begin in the first `size` bytes, and moves *text past them. */
static char *copy_part(char *out, const char **text, size_t size, enum syntax syntax)
{
    const char *next = *text;
    for (const char *end = next + size; next < end;) {
        unsigned char byte = (unsigned char)*next;
        if (byte >= ' ' && byte < 0x7f) {
            const char *replacement = replacements[syntax][byte];
            *out = *next++;
            out = replacement ? stpcpy(out, replacement) : out + 1;
            continue;
        }
        size_t length;
        const char *stand_in = utf8_read(next, &(uint32_t){0}) ? "?" : UTF8_REPLACEMENT;
        out = label_is_safe(next, &length) ? mempcpy(out, next, length) : stpcpy(out, stand_in);
        next += length;
    }
    *text = next;
    *out = '\0';
    return out;
}

char *escape_copy(char *out, const char *text, enum syntax syntax)
{
    return copy_part(out, &text, strlen(text), syntax);
}

void escape_write(FILE *out, const char *text, enum syntax syntax)
{
    enum { PART = 256 };
    char part[(PART + 1) * ESCAPE_MAX_GROWTH];
    while (*text)
        fwrite(part, 1, (size_t)(copy_part(part, &text, strnlen(text, PART), syntax) - part), out);
}
