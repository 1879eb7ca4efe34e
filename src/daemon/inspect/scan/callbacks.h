/* What a program says through the functions that it defines for LeakSanitizer. */
#ifndef DAEMON_INSPECT_SCAN_CALLBACKS_H
#define DAEMON_INSPECT_SCAN_CALLBACKS_H

#include "daemon/inspect/scan/memory.h"
#include "daemon/sessions/session.h"
#include "protocol/scan.h"

struct callbacks {
    uint64_t addresses[LSAN_CALLBACKS]; /* of those that no thread has called for us */
    uint64_t answers[LSAN_CALLBACKS];

    struct array rules;
    const char *turned_off_by; /* NULL unless the program wants no leak reported */
    struct error trouble;      /* empty unless something could not be honoured */
};

/* For a scan that no thread has asked for. Before the program is stopped, and without the lock. */
void callbacks_find(struct callbacks *callbacks, struct session *session,
                    const struct shared_scan *shared);
/* Sets the last three members. `thread` is one of the program's. */
void callbacks_read(struct callbacks *callbacks, const struct memory *memory, pid_t thread,
                    uid_t owner);

#endif
