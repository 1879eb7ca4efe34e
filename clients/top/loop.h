/* Keeps the screen, the keys and the feed in step. */
#ifndef CLIENTS_TOP_LOOP_H
#define CLIENTS_TOP_LOOP_H

#include "clients/top/top.h"

/* Gets the first figures, so that a wrong target is told before the screen is taken. */
int loop_fetch(struct top *top, struct error *error);
/* Shows the dashboard on the terminal `fd` until the user leaves. */
int loop_run(struct top *top, int fd, struct error *error);
/* Writes one snapshot, as text or with --json as the answers behind it. */
int loop_print(struct top *top, FILE *out, struct error *error);

#endif
