/*
 * A flame graph that hangs from its root. The page's subject has "zoom", the keys down to the box
 * at the top, and "selected", a key. The cursor is the selected box's depth.
 */
#include "clients/top/subjects.h"
#include "clients/top/table.h"
#include "clients/top/terminal.h"
#include "clients/top/views.h"
#include "common/hash.h"

enum { MIN_LABEL_WIDTH = 3, MAX_DEPTH = NAMES_MAX_FRAMES + 1 };

static int number(const cJSON *box, const char *key)
{
    return (int)(json_u64(box, key, 0) & INT16_MAX);
}

static const cJSON *boxes_of(const struct page *page)
{
    return json_get(json_get(page->answer, "flame"), "rows");
}

static void ask(const struct top *top, const struct page *page, cJSON *queries)
{
    cJSON *query = views_ask_source(top, page, queries, "flame");
    json_add_u64(query, "width", (uint64_t)top->canvas.width);
    if (json_get(page->subject, "zoom"))
        json_add(query, "zoom", cJSON_Duplicate(json_get(page->subject, "zoom"), true));
    table_ask_window(top, page, query);
}

static void draw_box(struct pen pen, const cJSON *box, bool selected)
{
    const char *function = json_text(box, "function", "all");
    enum style style = STYLE_FLAME + hash_text(function, 0) % FLAME_SHADES;
    style = selected ? STYLE_SELECTED : style;
    pen.x = number(box, "x");
    pen.end = pen.x + number(box, "width");
    pen_draw(&pen, style, L'▏', '|');
    if (pen_room(&pen) > 4 * MIN_LABEL_WIDTH) {
        subjects_write_name(&pen, style, function, 0);
    } else if (pen_room(&pen) >= MIN_LABEL_WIDTH) {
        /* Here an ellipsis would leave no room for the name. */
        function = subjects_shorten(function, pen_room(&pen));
        for (; *function > ' ' && *function <= '~' && pen_room(&pen); function++)
            pen_draw(&pen, style, *function, *function);
    }
    pen_fill(&pen, style, pen.end);
}

static void draw_caption(struct top *top, const struct page *page, int y)
{
    struct text_column column = page->tab->columns[page->sort];
    column.field = "total";
    const cJSON *whole = json_get(json_get(page->answer, "flame"), "total");
    struct pen pen = canvas_pen(&top->canvas, y);
    pen_write(&pen, STYLE_PLAIN, " %s %s  %s  ", column.title,
              table_figure(&column, page->selected).text,
              figure_share(json_u64(page->selected, "total", 0), json_u64(whole, "total", 0)).text);
    if (json_get(page->selected, "function"))
        subjects_draw_frame(&pen, page->selected);
    else
        pen_write(&pen, STYLE_PLAIN, "all");
    pen_cover_row(&pen, STYLE_TITLES);
}

static void select_box(struct page *page, const cJSON *box)
{
    page->subject = page->subject ? page->subject : cJSON_CreateObject();
    cJSON_DeleteItemFromObject(page->subject, "selected");
    json_add_text(page->subject, "selected", json_text(box, "key", ""));
    page->selected = box;
}

static void start_at_trunk(struct page *page, size_t height)
{
    size_t trunk = views_count_trunk(boxes_of(page));
    size_t depth = 0;
    const cJSON *box;
    cJSON_ArrayForEach (box, boxes_of(page))
        depth = (size_t)number(box, "depth") > depth ? (size_t)number(box, "depth") : depth;
    page->is_placed = true;
    if (trunk < 2 || depth < height)
        return;
    select_box(page, cJSON_GetArrayItem(boxes_of(page), (int)trunk - 1));
    page->scroll = trunk - 2 < depth + 1 - height ? trunk - 2 : depth + 1 - height;
}

static void draw(struct top *top, struct page *page, struct area area)
{
    page->columns = page->tab->columns;
    if (!views_answer(top, page, area, "flame"))
        return;
    if (!page->is_placed)
        start_at_trunk(page, (size_t)area.height - 1);
    const cJSON *box;
    page->selected = cJSON_GetArrayItem(boxes_of(page), 0);
    cJSON_ArrayForEach (box, boxes_of(page)) {
        if (json_is(box, "key", json_text(page->subject, "selected", "")))
            page->selected = box;
    }
    if (!page->selected) {
        views_explain_empty(top, page, area);
        return;
    }
    page->cursor = (size_t)number(page->selected, "depth");
    table_place_cursor(page, MAX_DEPTH, area.height - 1);
    draw_caption(top, page, area.y);
    size_t index = 0;
    cJSON_ArrayForEach (box, boxes_of(page)) {
        size_t line = (size_t)number(box, "depth") - page->scroll;
        struct pen pen = canvas_pen(&top->canvas, area.y + 1 + (int)line);
        pen.click = (struct press){PRESS_ROW, index++};
        if (line < page->rows_shown)
            draw_box(pen, box, box == page->selected);
    }
}

/* Each box comes before those under it, and the widest of those comes first. */
static const cJSON *neighbour(const cJSON *boxes, const cJSON *from, int key)
{
    int depth = number(from, "depth");
    if (key == PRESS_DOWN)
        return number(from->next, "depth") == depth + 1 ? from->next : NULL;
    if (key == PRESS_RIGHT) {
        while ((from = from->next) && number(from, "depth") != depth)
            continue;
        return from;
    }
    while (from != boxes->child) {
        from = from->prev;
        if (number(from, "depth") == depth - (key == PRESS_UP))
            return from;
    }
    return NULL;
}

static void move(struct page *page, int key, size_t steps)
{
    for (const cJSON *box; steps-- && (box = neighbour(boxes_of(page), page->selected, key));)
        select_box(page, box);
}

static void add_path(const cJSON *boxes, const cJSON *box, cJSON *path)
{
    const cJSON *parent = neighbour(boxes, box, PRESS_UP);
    if (!parent)
        return;
    add_path(boxes, parent, path);
    json_add_text(path, NULL, json_text(box, "key", ""));
}

static void zoom(struct top *top, const struct page *page)
{
    if (!number(page->selected, "depth"))
        return;
    const cJSON *earlier = json_get(page->subject, "zoom");
    cJSON *subject = cJSON_CreateObject();
    add_path(
        boxes_of(page), page->selected,
        json_add(subject, "zoom", earlier ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray()));
    struct page from = *page;
    struct page *zoomed = top_open(top, &flame_view, subject, "Zoomed in on %s",
                                   json_text(page->selected, "function", ""));
    zoomed->sort = from.sort;
    memcpy(zoomed->filter, from.filter, sizeof from.filter);
}

static bool press(struct top *top, struct page *page, struct press press)
{
    if (!page->selected)
        return false;
    const cJSON *clicked =
        press.key == PRESS_ROW ? cJSON_GetArrayItem(boxes_of(page), (int)press.index) : NULL;
    if (press.key == 'z' || clicked == page->selected)
        zoom(top, page);
    else if (clicked)
        select_box(page, clicked);
    else if (press.key <= PRESS_UP && press.key >= PRESS_RIGHT)
        move(page, press.key, 1);
    else if (press.key == PRESS_PAGE_UP || press.key == PRESS_HOME)
        move(page, PRESS_UP, press.key == PRESS_HOME ? MAX_DEPTH : page->rows_shown);
    else if (press.key == PRESS_PAGE_DOWN || press.key == PRESS_END)
        move(page, PRESS_DOWN, press.key == PRESS_END ? MAX_DEPTH : page->rows_shown);
    else
        return views_press_for_stack(top, page, press);
    return true;
}

const struct view flame_view = {CAN_SORT | CAN_FILTER | CAN_TREE | CAN_OPEN | CAN_ZOOM | CAN_WHY,
                                ask, .draw = draw, press};
