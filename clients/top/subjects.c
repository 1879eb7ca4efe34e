#include "clients/top/subjects.h"

#include "decode/report/label.h"
#include "decode/report/text/text.h"
#include "protocol/kinds.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MIN_FUNCTION_WIDTH = 8, BRIEF_WIDTH = 24 };

static bool fits(const char *name, int width)
{
    return width > 0 && !strstr(label_fit_function(name, (size_t)width).text, "...");
}

const char *subjects_shorten(const char *name, int width)
{
    if (fits(name, width) || strstr(name, "+0x"))
        return name;
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '('); at++) {
        depth += (*at == '<') - (*at == '>' && depth);
        /* What follows a dot in C is a suffix, such as .cold, and not the name. */
        bool ends_scope = *at == ':' ? at[1] != ':' : *at == '.' && isupper((unsigned char)at[1]);
        if (!depth && ends_scope && at[1] && fits(start = at + 1, width))
            break;
    }
    return start;
}

void subjects_write_name(struct pen *pen, enum style style, const char *function, int spare)
{
    const char *offset = strstr(function, "+0x");
    int stem = (int)strcspn(function, ".");
    char shorter[NAME_MAX + 32];
    if (offset && stem < offset - function && (int)strlen(function) > pen_room(pen) - spare) {
        snprintf(shorter, sizeof shorter, "%.*s%s", stem, function, offset);
        function = shorter;
    }
    pen_write_function(pen, style, subjects_shorten(function, pen_room(pen) - spare), spare);
}

void subjects_draw_frame(struct pen *pen, const cJSON *frame)
{
    const char *function = json_text(frame, "function", "");
    struct place_text place = text_place(frame);
    int width = (int)label_fit(place.text, LABEL_MAX_COLUMNS).columns;
    /* Parameters give way to the place, but the name itself does not. */
    int left = pen_room(pen) - width;
    bool both_fit = fits(function, left);
    subjects_write_name(pen, STYLE_PLAIN, function, both_fit ? width : 0);
    if (pen_room(pen) >= width)
        pen_write(pen, STYLE_FAINT, "%s", place.text);
}

/* So that one long name leaves room for the next. */
static void write_briefly(struct pen *pen, enum style style, const char *name)
{
    int spare = pen_room(pen) - BRIEF_WIDTH - pen->end / 8;
    subjects_write_name(pen, style, name, spare > 0 ? spare : 0);
}

void subjects_draw_stack(struct pen *pen, const cJSON *row)
{
    const char *type = json_text(row, "type", NULL);
    const cJSON *stack = json_get(row, "stack");
    const cJSON *frame = stack ? stack->child : json_get(row, "callers") ? row : NULL;
    if (!frame) {
        subjects_write_name(pen, STYLE_PLAIN, type ? type : "(no stack)", 0);
        return;
    }
    if (type) {
        write_briefly(pen, STYLE_STRONG, type);
        pen_fill(pen, STYLE_PLAIN, pen->x + 1);
    }
    write_briefly(pen, STYLE_PLAIN, json_text(frame, "function", ""));
    if (json_get(frame, "line") && pen_room(pen) >= MIN_FUNCTION_WIDTH)
        pen_write(pen, STYLE_FAINT, ":%" PRIu64, json_u64(frame, "line", 0));
    for (const cJSON *caller = stack ? frame->next : json_get(row, "callers")->child;
         caller && pen_room(pen) >= MIN_FUNCTION_WIDTH + 3; caller = caller->next) {
        pen_write(pen, STYLE_ACCENT, " < ");
        write_briefly(pen, STYLE_PLAIN, json_text(caller, "function", ""));
    }
}

bool subjects_match_name(const cJSON *row, const char *filter)
{
    return strcasestr(json_text(row, "name", ""), filter);
}

bool subjects_match_stack(const cJSON *row, const char *filter)
{
    const cJSON *frame;
    cJSON_ArrayForEach (frame, json_get(row, "stack")) {
        if (strcasestr(json_text(frame, "function", ""), filter))
            return true;
    }
    return strcasestr(json_text(row, "type", ""), filter);
}
