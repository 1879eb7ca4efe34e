/* One session as it is watched: its latest profile, and the earlier ones that give its trends. */
#ifndef DECODE_QUERY_BOARD_H
#define DECODE_QUERY_BOARD_H

#include "decode/query/query.h"

/* All zeros is an empty one. */
struct board {
    struct profile *now, *before, *mark;
    struct query query;
};

/* Takes a settled profile, later than the last. If this fails, the board is as it was. */
int board_advance(struct board *board, struct profile *profile, struct error *error);
/* Growth counts from now on. Does nothing once the session has ended. */
int board_set_mark(struct board *board, struct error *error);
void board_deinit(struct board *board);

/*
 * `queries` maps the names of query methods to their parameters. Adds the session, and an answer
 * under each name; one that fails has only "error".
 */
void board_answer(struct board *board, const cJSON *queries, cJSON *out);

#endif
