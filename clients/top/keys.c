#include "clients/top/keys.h"

#include "clients/top/actions.h"
#include "clients/top/terminal.h"
#include "clients/top/views.h"

#include <stdlib.h>

enum { MAX_KEYS = 12, ERASE_LINE = 'U' & 0x1f };

static action show_help;

/* The bar has those with a word that apply and fit, in this order, and always the last two. */
static const struct binding {
    int keys[MAX_KEYS];
    const char *name;
    const char *word;
    unsigned needs;
    action *act;
    const char *help;
} bindings[] = {
    {{PRESS_UP, PRESS_DOWN, 'j', 'k', PRESS_PAGE_UP, PRESS_PAGE_DOWN, PRESS_HOME, PRESS_END,
      PRESS_WHEEL_UP, PRESS_WHEEL_DOWN, PRESS_ROW},
     "Up Down",
     NULL,
     0,
     action_move,
     "Move; so do j, k, PgUp, PgDn, Home, End and the mouse"},
    {{PRESS_LEFT, PRESS_RIGHT},
     "Left Right",
     NULL,
     0,
     action_move,
     "Close and open a node of a tree; move in a flame graph"},
    {{'\t', PRESS_BACK_TAB, PRESS_TAB, '1', '2', '3', '4', '5', '6', '7', '8', '9'},
     "Tab 1-9",
     NULL,
     HAS_SESSION,
     action_choose_tab,
     "Choose a tab"},
    {{PRESS_ESCAPE, PRESS_ERASE},
     "Esc",
     "Back",
     CAN_GO_BACK,
     action_go_back,
     "Clear the filter, zoom out, or go back"},
    {{'\n'},
     "Enter",
     "Open",
     CAN_OPEN,
     action_move,
     "Show the row's full stack and source, or its parts"},
    {{'P'}, "P", "Processes", IS_RUN, action_processes, "Show the run's tree of processes"},
    {{'z'}, "z", "Zoom", CAN_ZOOM, action_move, "Zoom in on the selected box of a flame graph"},
    {{'d'},
     "d",
     "Diff",
     CAN_DIFF,
     action_move,
     "Pick a heapshot; on a second one, show what grew between them"},
    {{'b'}, "b", "Blocked", CAN_BLOCK, action_move, "List the threads that wait for a lock now"},
    {{'s', 'S', '>', '<', PRESS_COLUMN},
     "s",
     "Sort",
     CAN_SORT,
     action_sort,
     "Sort by the next column, which trees also show; S goes back"},
    {{'/'},
     "/",
     "Filter",
     CAN_FILTER,
     action_filter,
     "Keep only the rows, or stacks, that have some text"},
    {{'g'},
     "g",
     "Group",
     CAN_GROUP,
     action_group,
     "Group by function, by stack or, for Mono, by type"},
    {{'t'},
     "t",
     "Tree",
     CAN_TREE,
     action_tree,
     "Show the call tree top-down, then bottom-up, then the list"},
    {{'f'}, "f", "Flame", CAN_TREE, action_flame, "Show or leave the flame graph"},
    {{'m'}, "m", "Mark", CAN_STEER, action_mark, "Set the mark that growth counts from"},
    {{'h'}, "h", "Heapshot", CAN_STEER, action_heapshot, "Take a heapshot"},
    {{'w'},
     "w",
     "Why",
     CAN_WHY,
     views_open_why,
     "Show what keeps the row's memory alive, in a heapshot"},
    {{' ', 'p'},
     "Space",
     "Pause",
     CAN_STEER,
     action_pause,
     "Hold the figures still, or let them go; the program runs on"},
    {{'r'},
     "r",
     "Record",
     CAN_RECORD,
     action_record,
     "Enable or disable this tab's class of events"},
    {{'c'}, "c", "Classes", CAN_STEER, action_classes, "Enable or disable any class"},
    {{'l'}, "l", "Sessions", 0, action_sessions, "List all runs and their processes"},
    {{'e'},
     "e",
     "Export",
     HAS_SESSION,
     action_export,
     "Export to a file, in the format that its name says"},
    {{'!'}, "!", NULL, HAS_SESSION, action_warnings, "Show the session's warnings and its command"},
    {{'?', PRESS_F1}, "?", "Help", 0, show_help, "Show this page"},
    {{'q'}, "q", "Quit", 0, action_quit, "Leave; the program runs on"},
};

enum { ALWAYS_SHOWN = 2 };

static void show_help(struct top *top, struct press press)
{
    (void)press;
    static const char title[] = "Keys";
    if (strcmp(top_page(top)->title, title) == 0) {
        top_go_back(top);
        return;
    }
    struct page *page = top_open(top, &text_view, NULL, title);
    size_t size;
    FILE *out = open_memstream(&page->text, &size);
    for (size_t i = 0; out && i < ARRAY_SIZE(bindings); i++)
        fprintf(out, " %10s  %s\n", bindings[i].name, bindings[i].help);
    if (out)
        fclose(out);
}

static void type(struct top *top, int key)
{
    struct prompt *prompt = &top->prompt;
    size_t length = strlen(prompt->text);
    if (key == PRESS_ESCAPE || key == ERASE_LINE)
        length = 0;
    while (key == PRESS_ERASE && length && (prompt->text[--length] & 0xc0) == 0x80)
        continue;
    if (key >= ' ' && length + MB_LEN_MAX < sizeof prompt->text) {
        int size = wctomb(prompt->text + length, key);
        length += size > 0 ? (size_t)size : 0;
    }
    prompt->text[length] = '\0';
    if (key == '\n' || key == PRESS_ESCAPE)
        prompt->label = NULL;
    prompt->take(top, prompt->text, key == '\n');
}

void keys_press(struct top *top, struct press press)
{
    if (!press.key)
        return;
    top->message[0] = '\0';
    if (top->prompt.label && press.key != PRESS_UP && press.key != PRESS_DOWN) {
        type(top, press.key);
        return;
    }
    for (const struct binding *row = bindings; row < bindings + ARRAY_SIZE(bindings); row++) {
        for (size_t i = 0; i < MAX_KEYS; i++) {
            if (row->keys[i] != press.key)
                continue;
            unsigned missing = row->needs & ~top_abilities(top);
            if (!missing)
                row->act(top, press);
            else if (missing & (CAN_STEER | CAN_RECORD) && !top_is_running(top))
                top_say(top, true, "That needs a running session.");
            return;
        }
    }
}

static int width_of(const struct binding *binding)
{
    return (int)(strlen(binding->name) + strlen(binding->word)) + 2;
}

static void draw_keys(struct pen *pen, unsigned abilities)
{
    const struct binding *last = bindings + ARRAY_SIZE(bindings) - ALWAYS_SHOWN;
    int reserved = width_of(last) + width_of(last + 1) - 1;
    for (const struct binding *row = bindings; row < last + ALWAYS_SHOWN; row++) {
        if (!row->word || row->needs & ~abilities ||
            (row < last && width_of(row) + reserved > pen_room(pen)))
            continue;
        pen->click = (struct press){row->keys[0], 0};
        pen_write(pen, STYLE_STRONG, "%s ", row->name);
        pen_write(pen, STYLE_ACCENT, "%s", row->word);
        pen_fill(pen, STYLE_PLAIN, pen->x + 1);
    }
}

void keys_draw_bar(struct top *top, int y)
{
    struct pen pen = canvas_pen(&top->canvas, y);
    if (top->prompt.label) {
        pen_write(&pen, STYLE_ACCENT, "%s: ", top->prompt.label);
        size_t length = strlen(top->prompt.text);
        size_t room = (size_t)pen_room(&pen);
        pen_write(&pen, STYLE_STRONG, "%s",
                  top->prompt.text + (room && length >= room ? length - room + 1 : 0));
        pen_write(&pen, STYLE_SELECTED, " ");
    } else if (top->message[0]) {
        pen_write(&pen, top->message_is_bad ? STYLE_BAD : STYLE_NOTICE, "%s", top->message);
    } else {
        draw_keys(&pen, top_abilities(top));
    }
}
