/* The plain lists: classes and threads. */
#include "clients/top/subjects.h"
#include "clients/top/table.h"
#include "clients/top/views.h"

#include <inttypes.h>

static const struct text_column no_columns[] = {{0}};

static void draw_class(struct pen *pen, const cJSON *row)
{
    bool is_on = json_flag(row, "on");
    pen_write(pen, is_on ? STYLE_GOOD : STYLE_PLAIN, " [%c] %s", is_on ? 'x' : ' ',
              json_text(row, "name", ""));
}

static void draw_classes(struct top *top, struct page *page, struct area area)
{
    cJSON_Delete(page->subject);
    page->subject = cJSON_CreateArray();
    for (size_t i = 0; i < class_count; i++) {
        if (!(classes_of_runtime(top_runtime(top)) & class_table[i].bit))
            continue;
        cJSON *row = json_add_object(page->subject, NULL);
        json_add_text(row, "name", class_table[i].name);
        json_add_flag(row, "on", top_is_enabled(top, class_table[i].name));
    }
    table_draw(top, page, area,
               &(struct table){no_columns, " RECORDED: Enter switches a class on or off", 0,
                               draw_class, page->subject, .keeps_order = true});
}

static bool press_class(struct top *top, struct page *page, struct press press)
{
    if (press.key == '\n' && page->selected)
        views_toggle_class(top, json_text(page->selected, "name", ""));
    return press.key == '\n';
}

const struct view classes_view = {CAN_OPEN, .draw = draw_classes, press_class};

static const struct text_column thread_columns[] = {
    {"ALLOCATED", "bytes", UNIT_BYTES},
    {"LIVE", "live_bytes", UNIT_BYTES},
    {"WAITED", "wait_ns", UNIT_NS},
    {"SAMPLES", "samples", UNIT_COUNT},
    {"ALLOCS", "count", UNIT_COUNT},
    {"WAITS", "contentions", UNIT_COUNT},
    {0},
};

static void ask_threads(const struct top *top, const struct page *page, cJSON *queries)
{
    (void)top, (void)page;
    cJSON *query = json_add_object(queries, "report");
    json_add_text(query, "reports", "threads");
    json_add_u64(query, "limit", 0);
}

static void draw_thread(struct pen *pen, const cJSON *row)
{
    bool ended = json_flag(row, "ended");
    pen_write(pen, STYLE_FAINT, "%7.0" PRIu64 " #%-3" PRIu64 " ", json_u64(row, "tid", 0),
              json_u64(row, "id", 0));
    pen_write(pen, ended ? STYLE_FAINT : STYLE_PLAIN, "%s%s", json_text(row, "name", ""),
              ended ? " (ended)" : "");
}

static void draw_threads(struct top *top, struct page *page, struct area area)
{
    const cJSON *report = views_answer(top, page, area, "report");
    if (!report)
        return;
    table_draw(top, page, area,
               &(struct table){thread_columns, "    TID ID   THREAD", 32, draw_thread,
                               json_get(report, "threads"), .matches = subjects_match_name});
    if (!page->count)
        views_explain_empty(top, page, area);
}

/* The first tab that has the field. */
static const struct tab *tab_with(const struct top *top, const char *field, size_t *column)
{
    for (size_t i = 0; i < top->tab_count; i++) {
        const struct text_column *columns = top->tabs[i].tab->columns;
        for (*column = 0; columns && columns[*column].title; ++*column) {
            if (strcmp(columns[*column].field, field) == 0)
                return top->tabs[i].tab;
        }
    }
    return NULL;
}

/* Opens the functions behind the thread's figure in the sorted column. */
static bool press_thread(struct top *top, struct page *page, struct press press)
{
    size_t column;
    const struct tab *tab = tab_with(top, thread_columns[page->sort].field, &column);
    const cJSON *row = page->selected;
    if (press.key != '\n' || !row || !tab)
        return false;
    struct page *opened = top_open(top, &ranking_view, NULL, "Thread %s (%" PRIu64 ")",
                                   json_text(row, "name", ""), json_u64(row, "tid", 0));
    opened->tab = tab;
    opened->sort = column;
    opened->thread = json_u64(row, "id", 0);
    return true;
}

const struct view threads_view = {CAN_SORT | CAN_FILTER | CAN_OPEN, ask_threads,
                                  .draw = draw_threads, press_thread};
