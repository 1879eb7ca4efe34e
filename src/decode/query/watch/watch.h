/* One session as it is watched: its latest profile, and the earlier ones that give its trends. */
#ifndef DECODE_QUERY_WATCH_WATCH_H
#define DECODE_QUERY_WATCH_WATCH_H

#include "decode/query/query.h"

/* All zeros is an empty one. */
struct watch {
    struct profile *now, *before, *mark;
    struct query query;
};

/* Takes a settled profile, later than the last. If this fails, the watch is as it was. */
int watch_advance(struct watch *watch, struct profile *profile, struct error *error);
/* Growth counts from now on. Does nothing once the session has ended. */
int watch_set_mark(struct watch *watch, struct error *error);
void watch_deinit(struct watch *watch);

/*
 * `queries` maps the names of query methods to their parameters. Adds the session, and an answer
 * under each name; one that fails has only "error".
 */
void watch_answer(struct watch *watch, const cJSON *queries, cJSON *out);

#endif
