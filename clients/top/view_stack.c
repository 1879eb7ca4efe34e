/* One stack in full, with the source around the selected frame. Its subject is the row. */
#include "clients/top/subjects.h"
#include "clients/top/table.h"
#include "clients/top/views.h"
#include "common/io.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { SOURCE_LINES = 7, MAX_SOURCE_BYTES = 8 << 20, TAB_WIDTH = 4 };

static void ask(const struct top *top, const struct page *page, cJSON *queries)
{
    (void)top;
    if (!json_get(page->subject, "stack"))
        json_add_u64(json_add_object(queries, "stack"), "stack_id",
                     json_u64(page->subject, "stack_id", 0));
}

static void draw_frame(struct pen *pen, const cJSON *frame)
{
    subjects_draw_frame(pen, frame);
    if (json_flag(frame, "inlined") && pen_room(pen) >= (int)strlen("  inlined"))
        pen_write(pen, STYLE_ACCENT, "  inlined");
}

/* The path comes from the profile, so it may name a device or a pipe. A string to free, or NULL. */
static char *read_source(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || file.st_size > MAX_SOURCE_BYTES)
        return NULL;
    char *text = malloc((size_t)file.st_size + 1);
    if (text && io_read_text(path, text, (size_t)file.st_size + 1) > 0)
        return text;
    free(text);
    return NULL;
}

static void draw_source_line(struct pen pen, uint64_t number, char *line, bool is_chosen)
{
    pen_write(&pen, is_chosen ? STYLE_NOTICE : STYLE_FAINT, "%6llu%s ", (unsigned long long)number,
              is_chosen ? " >" : "  ");
    int margin = pen.x;
    line[strcspn(line, "\r")] = '\0';
    for (const char *piece; (piece = strsep(&line, "\t"));) {
        pen_write(&pen, is_chosen ? STYLE_STRONG : STYLE_PLAIN, "%s", piece);
        pen_fill(&pen, STYLE_PLAIN, pen.x + TAB_WIDTH - (pen.x - margin) % TAB_WIDTH);
    }
}

static void draw_source(struct top *top, const cJSON *frame, struct area area)
{
    const char *path = json_text(frame, "file", NULL);
    uint64_t chosen = json_u64(frame, "line", 0);
    struct pen pen = canvas_pen(&top->canvas, area.y);
    pen_write(&pen, STYLE_PLAIN, " %s", path ? path : json_text(frame, "module", ""));
    pen_cover_row(&pen, STYLE_TITLES);

    char *text = path && chosen ? read_source(path) : NULL;
    pen = canvas_pen(&top->canvas, area.y + 1);
    if (!text)
        pen_write(&pen, STYLE_FAINT,
                  path ? " The source is not on this machine."
                       : " There is no line information; build with -g.");
    uint64_t above = (uint64_t)(area.height - 1) / 2;
    char *rest = text;
    for (uint64_t number = 1; rest && pen.y < area.y + area.height; number++) {
        char *line = strsep(&rest, "\n");
        if (number + above >= chosen) {
            draw_source_line(pen, number, line, number == chosen);
            pen.y++;
        }
    }
    free(text);
}

static void draw(struct top *top, struct page *page, struct area area)
{
    const cJSON *holder =
        json_get(page->subject, "stack") ? page->subject : views_answer(top, page, area, "stack");
    if (!holder)
        return;
    const cJSON *frames = json_get(holder, "stack");
    int most = area.height;
    const cJSON *frame;
    cJSON_ArrayForEach (frame, frames) {
        if (json_get(frame, "line"))
            most =
                area.height - (area.height / 3 < SOURCE_LINES ? area.height / 3 : SOURCE_LINES) - 1;
    }
    int height = cJSON_GetArraySize(frames) + 2 < most ? cJSON_GetArraySize(frames) + 2 : most;
    /* On the frame that the row named, past the allocator's wrappers. */
    for (frame = frames ? frames->child : NULL; frame && !page->is_placed; frame = frame->next) {
        page->is_placed =
            cJSON_Compare(json_get(frame, "function"), json_get(page->subject, "function"), true);
        page->cursor = page->is_placed ? page->cursor : frame->next ? page->cursor + 1 : 0;
    }
    page->is_placed = true;
    table_draw(top, page, (struct area){area.y, height},
               &(struct table){&(struct text_column){0}, "FRAMES, innermost first", 0, draw_frame,
                               frames, .keeps_order = true});
    if (page->selected && height + 1 < area.height)
        draw_source(top, page->selected, (struct area){area.y + height, area.height - height});
}

static const struct view stack_view = {0, ask, true, draw, .is_tall = true};

void views_open_stack(struct top *top, const cJSON *row)
{
    if (!json_get(row, "stack") && !json_get(row, "stack_id"))
        return;
    bool is_one_stack = json_get(row, "stack") || json_get(row, "callers");
    const char *name = json_text(row, "function", json_text(row, "type", ""));
    top_open(top, &stack_view, cJSON_Duplicate(row, true), "%s%s",
             is_one_stack ? "Stack" : "A heavy stack of ", is_one_stack ? "" : name);
}

bool views_press_for_stack(struct top *top, struct page *page, struct press press)
{
    if (press.key == '\n')
        views_open_stack(top, page->selected);
    return press.key == '\n';
}
