/* A list of JSON rows under column titles, with a cursor. */
#ifndef CLIENTS_TOP_TABLE_H
#define CLIENTS_TOP_TABLE_H

#include "clients/top/top.h"

struct table {
    /* Ended by an empty one. Those that do not fit are left out, but never the sorted one. */
    const struct text_column *columns;
    const char *subject; /* the title of the names */
    int subject_width;   /* the least that they need */
    void (*draw_subject)(struct pen *pen, const cJSON *row);
    const cJSON *rows;
    const cJSON *total; /* optional: gives the sorted column a share */
    /* If `rows` are a sorted window on a longer list: its answer, with "first" and "row_count". */
    const cJSON *window;
    /* Otherwise, optional: whether a row is kept by the page's filter. */
    bool (*matches)(const cJSON *row, const char *filter);
    bool keeps_order; /* the columns are not for sorting */
    bool is_inert;    /* it has no cursor, and takes no clicks */
};

void table_draw(struct top *top, struct page *page, struct area area, const struct table *table);
/* Sets "first" and "limit" to the rows that may come into sight before the next answer. */
void table_ask_window(const struct top *top, const struct page *page, cJSON *query);
/* Brings the cursor into the list, and into sight. */
void table_place_cursor(struct page *page, size_t count, int height);

/* Growth needs a mark. */
bool table_has_column(const struct top *top, const struct text_column *column);
struct figure table_figure(const struct text_column *column, const cJSON *row);

#endif
