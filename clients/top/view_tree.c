/* The call tree of a page's sorted column. The page's subject has the nodes opened and closed. */
#include "clients/top/subjects.h"
#include "clients/top/table.h"
#include "clients/top/terminal.h"
#include "clients/top/views.h"

enum { TREE_WIDTH = 40 };

static void ask(const struct top *top, const struct page *page, cJSON *queries)
{
    cJSON *query = views_ask_source(top, page, queries, "tree");
    json_add_flag(query, "bottom_up", page->bottom_up);
    if (page->subject)
        json_add(query, "open", cJSON_Duplicate(page->subject, true));
    table_ask_window(top, page, query);
}

static void draw_node(struct pen *pen, const cJSON *row)
{
    pen_fill(pen, STYLE_PLAIN, pen->x + (int)json_u64(row, "indent", 0));
    if (!json_get(row, "open"))
        pen_write(pen, STYLE_PLAIN, " ");
    else if (json_flag(row, "open"))
        pen_draw(pen, STYLE_ACCENT, L'▾', '-');
    else
        pen_draw(pen, STYLE_ACCENT, L'▸', '+');
    pen_write(pen, STYLE_PLAIN, " ");
    subjects_draw_frame(pen, row);
}

/* A deep tree moves to the left, so that the names around the cursor stay in sight. */
static void set_indents(const struct top *top, const struct page *page, const cJSON *answer)
{
    const cJSON *rows = json_get(answer, "rows");
    size_t place = page->cursor - json_u64(answer, "first", 0);
    uint64_t depth =
        place < INT_MAX ? json_u64(cJSON_GetArrayItem(rows, (int)place), "depth", 0) : 0;
    uint64_t most = (uint64_t)top->canvas.width / 3;
    uint64_t shift = depth > most / 2 + 1 ? (depth - most / 2) / 4 * 4 : 0;
    cJSON *row;
    cJSON_ArrayForEach (row, rows) {
        uint64_t own = json_u64(row, "depth", 0);
        own = own > shift ? own - shift : 0;
        cJSON_DeleteItemFromObject(row, "indent");
        json_add_u64(row, "indent", MIN(own, most));
    }
}

static void draw(struct top *top, struct page *page, struct area area)
{
    const struct text_column *metric = &page->tab->columns[page->sort];
    const cJSON *answer = views_answer(top, page, area, "tree");
    page->columns = page->tab->columns;
    if (!answer)
        return;
    const struct text_column columns[] = {
        {metric->title, "total", metric->unit},
        {page->bottom_up ? NULL : "SELF", "self", metric->unit},
        {0},
    };
    size_t trunk = page->is_placed ? 0 : views_count_trunk(json_get(answer, "rows"));
    if (trunk > (size_t)area.height / 3)
        page->scroll = (page->cursor = trunk - 1) - (trunk > 1);
    page->is_placed = true;
    set_indents(top, page, answer);
    table_draw(
        top, page, area,
        &(struct table){columns,
                        page->bottom_up ? "BOTTOM-UP: callers below" : "TOP-DOWN: callees below",
                        TREE_WIDTH, draw_node, json_get(answer, "rows"), json_get(answer, "total"),
                        answer, .keeps_order = true});
    if (!page->count)
        views_explain_empty(top, page, area);
}

static void set_open(struct page *page, bool open)
{
    const char *key = json_text(page->selected, "key", "");
    page->subject = page->subject ? page->subject : cJSON_CreateObject();
    cJSON_DeleteItemFromObject(page->subject, key);
    cJSON_AddBoolToObject(page->subject, key, open);
}

static bool press(struct top *top, struct page *page, struct press press)
{
    const cJSON *row = page->selected;
    bool is_open = json_flag(row, "open");
    bool is_click = press.key == PRESS_ROW && press.index == page->cursor;
    if (json_get(row, "open") && (is_click || press.key == (is_open ? PRESS_LEFT : PRESS_RIGHT)))
        set_open(page, !is_open);
    else if (press.key == PRESS_RIGHT)
        page->cursor += is_open;
    else if (press.key == PRESS_LEFT)
        page->cursor = json_u64(row, "parent", page->cursor);
    else
        return views_press_for_stack(top, page, press);
    return true;
}

const struct view tree_view = {CAN_SORT | CAN_FILTER | CAN_TREE | CAN_OPEN | CAN_WHY, ask,
                               .draw = draw, press};
