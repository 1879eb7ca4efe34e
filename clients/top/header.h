#ifndef CLIENTS_TOP_HEADER_H
#define CLIENTS_TOP_HEADER_H

#include "clients/top/top.h"

void header_ask(cJSON *queries);
/* The session, its figures with their charts, and its warnings. Returns the rows that it took. */
int header_draw(struct top *top, bool with_figures);

#endif
