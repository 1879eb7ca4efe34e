/* Lays the answer of `ps` out as a tree of processes for each run, with alike siblings folded. */
#ifndef DECODE_REPORT_PROCESS_TREE_H
#define DECODE_REPORT_PROCESS_TREE_H

#include "decode/report/text/text.h"

/* What a row has of its sessions, and what rows can be sorted by. Ended by an empty one. */
extern const struct text_column process_tree_columns[];
enum { PROCESS_LIVE, PROCESS_PEAK, PROCESS_RSS, PROCESS_PEAK_RSS, PROCESS_TIME, PROCESS_COLUMNS };

struct process_tree {
    const struct text_column *sort; /* the highest first; NULL for the order in which they began */
    bool newest_first;              /* of runs that are not sorted; the running ones lead */
    bool unfolds_all;
    const cJSON *unfolded; /* optional: its members are named by the keys of rows to unfold */
    const char *filter;    /* optional: only the processes that have this text */
};

/*
 * An array of rows, to delete before `list`; NULL when out of memory. A row has "key", which lasts
 * from one list to the next, "id", "state", "branch" (the lines that lead to it), "text", "running"
 * and "complete". It is one of these:
 *
 * - A run of several processes, with "is_run".
 * - A process, with its "session" and the columns.
 * - Several, with their "count", the highest value of each column, and "is_unfolded". Its "session"
 *   is the one that leads in the sorted column, or else in the peak of the heap.
 */
cJSON *process_tree_rows(const cJSON *list, const struct process_tree *tree);

#endif
