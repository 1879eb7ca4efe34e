/* The programs that a run's processes started, and that opened no session. */
#ifndef DAEMON_SESSIONS_UNPROFILED_H
#define DAEMON_SESSIONS_UNPROFILED_H

#include "common/array.h"
#include "common/map.h"
#include "protocol/json.h"

#include <pthread.h>

struct run;

struct unprofiled {
    pthread_mutex_t lock;
    struct map starts;    /* from a pid, or a parent's, to when its newest image started */
    struct array awaited; /* EXEC events that no hello has answered yet */
    struct array missing; /* those given up on, one for each name and cause */
    bool overflowed;
};

void unprofiled_deinit(struct unprofiled *unprofiled);

/* These two accept a NULL run. `process` has the fields of PROCESS as the agent sent them. */
void unprofiled_note_hello(struct run *run, const uint64_t *process, uint64_t start_ns);
/* For what no EXEC event tells. `cause` is worded to follow "it". */
void unprofiled_note(struct run *run, const char *name, const char *cause, bool hides_descendants);

/* Whether some program may yet open its session. */
bool unprofiled_awaits(struct run *run);
/* Adds {name, cause, count, hides_descendants} to the list. The cause is null if it is unknown. */
void unprofiled_describe(struct run *run, cJSON *list);

extern const struct feature unprofiled_feature;

#endif
