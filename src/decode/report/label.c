#include "decode/report/label.h"

#include "common/macros.h"
#include "common/strings.h"
#include "common/utf8.h"

#include <ctype.h>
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

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

/* The length of what begins at `at` and has brackets that enclose nothing to drop; else 0. */
static size_t fixed_length(const char *start, const char *at)
{
    static const char anonymous[] = "(anonymous namespace)";
    static const char keyword[] = "operator";
    if (string_starts_with(at, anonymous))
        return strlen(anonymous);
    if (string_starts_with(at, "->"))
        return strlen("->");
    if (!string_starts_with(at, keyword) || (at > start && is_in_word(at[-1])))
        return 0;
    const char *symbol = at + strlen(keyword);
    return strlen(keyword) + (string_starts_with(symbol, "()") ? 2 : strspn(symbol, "<=>-"));
}

/*
 * Arguments follow a name. The brackets of Rust's <Type as Trait>::f, of Mono's "(wrapper alloc)"
 * and of C#'s Type:<Main>b__0 are part of one.
 */
static bool opens_arguments(const char *start, const char *at)
{
    if (at == start || *at == '(')
        return at > start;
    bool is_turbofish = at - start > 1 && at[-1] == ':' && at[-2] == ':';
    return is_turbofish ? !string_starts_with(at, "<impl ") : !strchr("<:/+.", at[-1]);
}

/* Empties the outermost lists of arguments that are in brackets of one kind. */
static void collapse(const char *text, char open, char close, char *out, size_t size)
{
    const char *start = text;
    char *end = out + size - 1;
    for (size_t depth = 0, fixed = 0; *text && out < end; text++) {
        fixed = fixed > 1 ? fixed - 1 : fixed_length(start, text);
        depth -= depth && !fixed && *text == close;
        if (!depth)
            *out++ = *text;
        depth += *text == open && !fixed && (depth || opens_arguments(start, text));
    }
    *out = '\0';
}

/* The "::" after the first scope of `name`; NULL if that is the function, or what it is within. */
static const char *end_of_scope(const char *name)
{
    size_t depth = 0;
    for (const char *at = name; *at; at += MAX(fixed_length(name, at), 1)) {
        if (!depth && at > name && string_starts_with(at, "::") && !strchr("{<", at[2]))
            return at;
        if (!depth && !fixed_length(name, at) && strchr("({", *at))
            break;
        depth += *at == '<';
        depth -= depth && *at == '>';
    }
    return NULL;
}

/* Makes Rust's <a::Type as b::Trait>::f into <Type as Trait>::f. */
static void drop_inner_paths(char *name)
{
    char *out = name;
    size_t depth = 0;
    const char *at = name;
    for (; *at && (depth || *at == '<'); at++) {
        if (at > name && is_in_word(at[-1]) && string_starts_with(at, "::") && is_in_word(at[2])) {
            while (is_in_word(out[-1]))
                out--;
            at++;
            continue;
        }
        depth += *at == '<';
        depth -= *at == '>';
        *out++ = *at;
    }
    memmove(out, at, strlen(at) + 1);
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
    char text[sizeof ellipsis + sizeof label.text] = "";
    char *name = text + sizeof ellipsis;
    collapse(without_templates, '(', ')', name, sizeof label.text);
    if (!fill(&label, name, columns))
        drop_inner_paths(name);
    for (const char *rest = name; !fill(&label, name, columns) && (rest = end_of_scope(rest));) {
        name = text + (rest - text) - strlen(ellipsis);
        memcpy(name, ellipsis, strlen(ellipsis));
    }
    return label_fit(name, columns);
}
