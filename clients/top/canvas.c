#include "clients/top/canvas.h"

#include "common/strings.h"
#include "decode/report/label.h"

#include <stdlib.h>

bool canvas_reset(struct canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    struct cell *cells = reallocarray(canvas->cells, count + 1, sizeof *cells);
    if (!cells)
        return false;
    *canvas = (struct canvas){cells, width, height, canvas->unicode};
    for (size_t i = 0; i < count; i++)
        cells[i] = (struct cell){.letter = ' '};
    return true;
}

void canvas_deinit(struct canvas *canvas)
{
    free(canvas->cells);
}

struct cell *canvas_cell(const struct canvas *canvas, int y, int x)
{
    bool inside = y >= 0 && y < canvas->height && x >= 0 && x < canvas->width;
    return inside ? &canvas->cells[y * canvas->width + x] : NULL;
}

void canvas_print(const struct canvas *canvas, FILE *out)
{
    for (int y = 0, lines_owed = 0; y < canvas->height; y++, lines_owed++) {
        const struct cell *row = canvas_cell(canvas, y, 0);
        int end = canvas->width;
        while (end && row[end - 1].letter == ' ')
            end--;
        for (; end && lines_owed; lines_owed--)
            fputc('\n', out);
        for (int x = 0; x < end; x++)
            fprintf(out, "%ls", (wchar_t[]){row[x].letter, 0});
    }
    fputc('\n', out);
}

struct pen canvas_pen(struct canvas *canvas, int y)
{
    return (struct pen){canvas, y, .end = canvas->width};
}

static void put(struct pen *pen, enum style style, wchar_t letter)
{
    struct cell *cell = pen->x < pen->end ? canvas_cell(pen->canvas, pen->y, pen->x) : NULL;
    if (cell)
        *cell = (struct cell){letter, style, pen->click};
    pen->x += pen->x < pen->end;
}

static void put_label(struct pen *pen, enum style style, const struct label *label)
{
    wchar_t letters[sizeof label->text];
    size_t count = mbstowcs(letters, label->text, ARRAY_SIZE(letters));
    for (size_t i = 0; count < ARRAY_SIZE(letters) && i < count; i++) {
        int width = wcwidth(letters[i]);
        if (width < 0 || (letters[i] > '~' && !pen->canvas->unicode)) {
            put(pen, style, '?');
            continue;
        }
        for (int half = 0; half < width; half++)
            put(pen, style, half ? 0 : letters[i]);
    }
}

void pen_write(struct pen *pen, enum style style, const char *format, ...)
{
    char text[sizeof(struct label)];
    STRING_FORMAT(text, format);
    struct label label = label_fit(text, (size_t)pen_room(pen));
    put_label(pen, style, &label);
}

void pen_write_function(struct pen *pen, enum style style, const char *function, int spare)
{
    int room = pen_room(pen) - spare;
    struct label label = label_fit_function(function, room > 0 ? (size_t)room : 0);
    put_label(pen, style, &label);
}

void pen_draw(struct pen *pen, enum style style, wchar_t letter, char without_unicode)
{
    put(pen, style, pen->canvas->unicode ? letter : (unsigned char)without_unicode);
}

void pen_fill(struct pen *pen, enum style style, int x)
{
    while (pen->x < x && pen->x < pen->end)
        put(pen, style, ' ');
}

void pen_cover_row(const struct pen *pen, enum style style)
{
    struct cell *cell;
    for (int x = 0; (cell = canvas_cell(pen->canvas, pen->y, x)); x++) {
        cell->style = style ? style : cell->style;
        cell->click = pen->click;
    }
}
