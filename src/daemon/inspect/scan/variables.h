/* Finds the variables in which places in the roots lie. */
#ifndef DAEMON_INSPECT_SCAN_VARIABLES_H
#define DAEMON_INSPECT_SCAN_VARIABLES_H

#include "daemon/inspect/scan/pointers.h"
#include "daemon/sessions/session.h"

/* Holds the places from `first` up to `end`, which may be none. */
struct variable {
    size_t first, end;
    uint64_t start; /* where there is no variable, the module's base */
    char *name;     /* NULL where there is no variable */
    bool has_start; /* false where there is no module either */
};

/*
 * `places` has struct root_pointer, in order of range and slot. Without the lock; it waits for the
 * symbolizer. False when out of memory. variables_deinit is due even then.
 */
bool variables_find(struct session *session, const struct array *places, const struct roots *roots,
                    struct array *out);
void variables_deinit(struct array *variables);

#endif
