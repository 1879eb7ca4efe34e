#include "clients/top/actions.h"

#include "clients/top/table.h"
#include "clients/top/tabs.h"
#include "clients/top/terminal.h"
#include "clients/top/views.h"
#include "decode/report/text/session.h"

#include <inttypes.h>
#include <unistd.h>

enum { WHEEL_ROWS = 3 };

static int arrow_for(int key)
{
    return key == 'j' || key == PRESS_WHEEL_DOWN ? PRESS_DOWN
           : key == 'k' || key == PRESS_WHEEL_UP ? PRESS_UP
                                                 : key;
}

void action_move(struct top *top, struct press press)
{
    struct page *page = top_page(top);
    bool is_wheel = press.key == PRESS_WHEEL_UP || press.key == PRESS_WHEEL_DOWN;
    press.key = arrow_for(press.key);
    if (page->view->press && page->view->press(top, page, press))
        return;
    bool is_page = press.key == PRESS_PAGE_UP || press.key == PRESS_PAGE_DOWN;
    size_t step = is_page ? page->rows_shown : is_wheel ? WHEEL_ROWS : 1;
    size_t scrolled = is_page || is_wheel ? step : 0;
    if (press.key == PRESS_UP || press.key == PRESS_PAGE_UP) {
        page->cursor -= MIN(step, page->cursor);
        page->scroll -= MIN(scrolled, page->scroll);
    } else if (press.key == PRESS_DOWN || press.key == PRESS_PAGE_DOWN) {
        page->cursor += step;
        page->scroll += scrolled;
    } else if (press.key == PRESS_HOME || press.key == PRESS_END) {
        page->cursor = press.key == PRESS_END ? page->count : 0;
    } else if (press.key == PRESS_ROW && press.index == page->cursor) {
        action_move(top, (struct press){'\n', 0});
    } else if (press.key == PRESS_ROW) {
        page->cursor = press.index;
    }
}

void action_go_back(struct top *top, struct press press)
{
    (void)press;
    struct page *page = top_page(top);
    /* A zoomed page has the filter of the one under it. */
    if (page->filter[0] && !json_get(page->subject, "zoom"))
        page->filter[0] = '\0';
    else if (top->opened_count)
        top_go_back(top);
    else
        top_leave_session(top);
}

void action_choose_tab(struct top *top, struct press press)
{
    size_t step = press.key == '\t' ? 1 : top->tab_count - 1;
    top_choose_tab(top, press.key == PRESS_TAB ? press.index
                        : press.key >= '1'     ? (size_t)(press.key - '1')
                                               : (top->tab + step) % top->tab_count);
}

void action_sort(struct top *top, struct press press)
{
    struct page *page = top_page(top);
    size_t count = 0;
    while (page->columns && page->columns[count].title)
        count++;
    if (!count)
        return;
    page->cursor = page->scroll = 0;
    if (press.key == PRESS_COLUMN) {
        page->sort = press.index < count ? press.index : page->sort;
        return;
    }
    do
        page->sort = (page->sort + (press.key == '<' || press.key == 'S' ? count - 1 : 1)) % count;
    while (!table_has_column(top, &page->columns[page->sort]));
}

static void take_filter(struct top *top, const char *text, bool done)
{
    struct page *page = top_page(top);
    snprintf(page->filter, sizeof page->filter, "%s", text);
    if (!done)
        page->cursor = page->scroll = 0;
}

void action_filter(struct top *top, struct press press)
{
    (void)press;
    top->prompt = (struct prompt){"Filter", .take = take_filter};
    memcpy(top->prompt.text, top_page(top)->filter, sizeof top->prompt.text);
}

/* What the page shows when it is not a tree. */
static const struct view *list_view(const struct page *page)
{
    return page->thread || page->grouping ? &ranking_view : page->tab->view;
}

static void set_view(struct top *top, struct page *page, const struct view *view)
{
    /* The columns of a tab's own list are not those of its source. */
    if (page->tab->view != &ranking_view &&
        (page->view == page->tab->view || view == page->tab->view))
        page->sort = 0;
    top_set_view(top, page, view);
}

void action_group(struct top *top, struct press press)
{
    (void)press;
    struct page *page = top_page(top);
    bool has_types = top_runtime(top) == RUNTIME_MONO && page->tab->has_types;
    bool is_last = page->grouping == (has_types ? BY_TYPES : BY_STACKS);
    page->grouping = is_last || page->view != &ranking_view ? BY_FUNCTIONS : page->grouping + 1;
    set_view(top, page, is_last ? list_view(page) : &ranking_view);
}

void action_tree(struct top *top, struct press press)
{
    (void)press;
    struct page *page = top_page(top);
    bool is_last = page->view == &tree_view && page->bottom_up;
    page->bottom_up = page->view == &tree_view && !is_last;
    set_view(top, page, is_last ? list_view(page) : &tree_view);
}

void action_flame(struct top *top, struct press press)
{
    (void)press;
    while (json_get(top_page(top)->subject, "zoom"))
        top_go_back(top);
    struct page *page = top_page(top);
    set_view(top, page, page->view == &flame_view ? list_view(page) : &flame_view);
}

void action_pause(struct top *top, struct press press)
{
    (void)press;
    top->paused = !top->paused;
}

void action_mark(struct top *top, struct press press)
{
    (void)press;
    top->wants_mark = true;
    top_say(top, false, "Growth now counts from this moment.");
}

void action_record(struct top *top, struct press press)
{
    (void)press;
    views_toggle_class(top, tabs_class_name(top_page(top)->tab));
}

void action_classes(struct top *top, struct press press)
{
    (void)press;
    if (top_page(top)->view == &classes_view)
        top_go_back(top);
    else
        top_open(top, &classes_view, NULL, "Classes");
}

void action_heapshot(struct top *top, struct press press)
{
    (void)press;
    top_run_command(top, "Took a heapshot.",
                    (const char *[]){"heapshot", top_target(top, 0).text, NULL});
}

static void take_file_name(struct top *top, const char *name, bool done)
{
    if (!done || !*name)
        return;
    if (strcmp(name, "-") == 0) {
        top_say(top, true, "Name a file; the dashboard has the terminal.");
        return;
    }
    if (access(name, F_OK) == 0) {
        top_say(top, true, "%s exists; choose another name", name);
        return;
    }
    const struct page *page = top_page(top);
    const struct text_column *columns = page->tab->columns;
    const char *field = columns ? columns[page->columns == columns ? page->sort : 0].field : NULL;
    char success[sizeof top->job_success];
    char metric[TOP_MAX_TYPED];
    char thread[32];
    snprintf(success, sizeof success, "Wrote %s.", name);
    snprintf(thread, sizeof thread, "--thread=%" PRIu64, page->thread);
    if (field)
        snprintf(metric, sizeof metric, "--metric=%s.%.*s", page->tab->source,
                 (int)strcspn(field, "."), field);
    top_run_command(top, success,
                    (const char *[]){"export", "-o", name, top_target(top, 0).text,
                                     field ? metric : NULL, page->thread ? thread : NULL, NULL});
}

void action_export(struct top *top, struct press press)
{
    (void)press;
    top->prompt = (struct prompt){"Export to (.html .svg .pb.gz .folded)", .take = take_file_name};
    snprintf(top->prompt.text, sizeof top->prompt.text, "tapline-%s.html",
             json_text(top->session, "id", ""));
}

/* The key of a list closes it, and that of the other list changes to that one. */
static void toggle_processes(struct top *top, const char *run)
{
    const struct page *page = top_page(top);
    bool is_listing = page->view == &processes_view;
    bool is_same = is_listing && !run == !json_text(page->subject, "run", NULL);
    if (is_listing && top->session)
        top_go_back(top);
    if (!is_same)
        views_open_processes(top, run);
}

void action_sessions(struct top *top, struct press press)
{
    (void)press;
    toggle_processes(top, NULL);
}

void action_processes(struct top *top, struct press press)
{
    (void)press;
    toggle_processes(top, json_text(top->session, "id", ""));
}

void action_warnings(struct top *top, struct press press)
{
    (void)press;
    struct page *page = top_open(top, &text_view, NULL, "About this session");
    size_t size;
    struct text text = {open_memstream(&page->text, &size), .width = (size_t)top->canvas.width};
    if (!text.out)
        return;
    text_write_session(&text, top->session);
    fputc('\n', text.out);
    text_wrap(&text, "Command: ", "%s", json_text(top->session, "command", ""));
    if (json_text(top->session, "title", NULL))
        text_wrap(&text, "Title: ", "%s", json_text(top->session, "title", ""));
    fclose(text.out);
}

void action_quit(struct top *top, struct press press)
{
    (void)press;
    top->quitting = true;
}
