/* A socket between us and the host, made by a thread that we have borrowed. */
#ifndef CLIENTS_ATTACH_CHANNEL_H
#define CLIENTS_ATTACH_CHANNEL_H

#include "clients/attach/borrow.h"

/* Returns our end or a negative errno. `theirs` is the host's descriptor, or -1 on failure. */
int channel_open(struct borrowed_thread *borrowed, struct error *error, int *theirs);

#endif
