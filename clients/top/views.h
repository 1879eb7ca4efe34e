#ifndef CLIENTS_TOP_VIEWS_H
#define CLIENTS_TOP_VIEWS_H

#include "clients/top/top.h"

/* Of any tab that has a source. */
extern const struct view ranking_view, tree_view, flame_view;
/* Lists. That of processes is fed by `ps`, and needs no session. */
extern const struct view locks_view, threads_view, heapshots_view, processes_view, classes_view;
/* Text: the page's own, the tab's reports, and what the program has written. */
extern const struct view text_view, report_view, output_view;

/* Adds the source, fields, filter and thread of the page to a new query of that name. */
cJSON *views_ask_source(const struct top *top, const struct page *page, cJSON *queries,
                        const char *name);
/* The page's answer of that name. If there is none, or it failed, it says so and gives NULL. */
const cJSON *views_answer(struct top *top, struct page *page, struct area area, const char *name);
/* Says why a page has nothing to show, and how to get something. */
void views_explain_empty(struct top *top, const struct page *page, struct area area);

/*
 * How many of a tree's first rows are its trunk, with nearly all of the whole. The frames that
 * start a program would fill the screen, so a page starts at their end.
 */
size_t views_count_trunk(const cJSON *rows);

/* Expands tabs, and leaves out the sequences that color a text. Returns the next line. */
const char *views_draw_line(struct pen pen, enum style style, const char *line);

/* A `press` that, on Enter, opens the full stack of a row that has "stack" or "stack_id". */
bool views_press_for_stack(struct top *top, struct page *page, struct press press);
/* The tree of one run, or with NULL the trees of all. */
void views_open_processes(struct top *top, const char *run);
void views_open_why(struct top *top, struct press press);
void views_toggle_class(struct top *top, const char *name);

#endif
