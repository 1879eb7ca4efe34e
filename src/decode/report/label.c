#include "decode/report/label.h"

#include "common/utf8.h"

#include <string.h>
#include <wchar.h>

static const char ellipsis[] = "...";

/* Controls, the marks that break a line or turn its direction, and what XML forbids. */
static bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

bool label_is_safe(const char *character, size_t *length)
{
    uint32_t code;
    size_t valid = utf8_read(character, &code);
    *length = valid ? valid : 1;
    return valid && !is_unsafe(code);
}

/* Returns whether all of the text went in. */
static bool fill(struct label *label, const char *text, size_t columns)
{
    char *out = label->text;
    const char *end = label->text + sizeof label->text - sizeof ellipsis - 4;
    for (label->columns = 0; *text && out < end;) {
        uint32_t code;
        size_t length = utf8_read(text, &code);
        bool is_masked = !length || is_unsafe(code);
        int width = is_masked ? 1 : wcwidth((wchar_t)code);
        size_t taken = width < 0 ? 1 : (size_t)width;
        if (label->columns + taken > columns)
            break;
        out = is_masked ? stpcpy(out, "?") : mempcpy(out, text, length);
        label->columns += taken;
        text += length ? length : 1;
    }
    *out = '\0';
    return !*text;
}

struct label label_fit(const char *text, size_t columns)
{
    struct label label;
    if (fill(&label, text, columns) || columns < strlen(ellipsis))
        return label;
    fill(&label, text, columns - strlen(ellipsis));
    memcpy(label.text + strlen(label.text), ellipsis, sizeof ellipsis);
    label.columns += strlen(ellipsis);
    return label;
}

/* Empties the outermost brackets of one kind. Operators and a leading bracket are not such. */
static void collapse(const char *text, char open, char close, char *out, size_t size)
{
    const char *start = text;
    char *end = out + size - 1;
    for (size_t depth = 0; *text && out < end; text++) {
        bool is_operator = memmem(text - start > 9 ? text - 9 : start,
                                  text - start > 9 ? 9 : (size_t)(text - start), "operator", 8);
        depth -= depth && *text == close;
        if (!depth)
            *out++ = *text;
        depth += *text == open && text != start && !is_operator;
    }
    *out = '\0';
}

struct label label_fit_function(const char *function, size_t columns)
{
    struct label label;
    if (fill(&label, function, columns))
        return label;
    char without_templates[sizeof label.text] = "";
    collapse(function, '<', '>', without_templates, sizeof without_templates);
    if (fill(&label, without_templates, columns))
        return label;
    char bare[sizeof label.text] = "";
    collapse(without_templates, '(', ')', bare, sizeof bare);
    return label_fit(bare, columns);
}
