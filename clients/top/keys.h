/* The keys. One table gives what they do, the bar at the foot of the screen and the help page. */
#ifndef CLIENTS_TOP_KEYS_H
#define CLIENTS_TOP_KEYS_H

#include "clients/top/top.h"

void keys_press(struct top *top, struct press press);
/* The bar, or in its place what is being typed or said. */
void keys_draw_bar(struct top *top, int y);

#endif
