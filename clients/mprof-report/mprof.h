/*
 * `mprof-report`: the options and the layout of Mono's tool of that name. Most figures come from
 * the profile. The rest, which a profile keeps in another form or only for a while, are in the
 * tally.
 */
#ifndef CLIENTS_MPROF_REPORT_MPROF_H
#define CLIENTS_MPROF_REPORT_MPROF_H

#include "clients/mprof-report/tally.h"
#include "common/origin.h"
#include "decode/mlpd/mlpd.h"
#include "decode/query/managed/managed.h"

#include <stdio.h>

enum method_sort { METHODS_BY_TOTAL, METHODS_BY_SELF, METHODS_BY_CALLS };

struct mprof_options {
    const char *path, *out, *reports;
    bool traces, verbose, lists_events, wants_help;
    bool by_count, counters_by_category;
    enum method_sort method_sort;
    uint64_t max_frames;
    uint64_t thread; /* a tid; 0 for all */
    cJSON *params;   /* of queries: "time", "track" and "find" among them */
};

struct mprof {
    const struct mprof_options *options;
    struct query query;
    struct tally tally;
    const struct mlpd_facts *facts; /* NULL unless the file is a .mlpd */
    FILE *out;
};

struct mprof_report {
    const char *name;
    void (*write)(struct mprof *mprof);
};

/* options.c */
int mprof_read_options(int argc, char **argv, struct error *error, struct mprof_options *out);
void mprof_write_help(FILE *out);

/* reports.c. Takes the next name off a list with commas. NULL if it is no report's. */
const struct mprof_report *mprof_next_report(const char **list);
#define MPROF_DEFAULT_REPORTS                                                                      \
    "header,jit,gc,sample,alloc,call,metadata,exception,monitor,thread,domain,context,heapshot,"   \
    "counters"

void mprof_write_allocations(struct mprof *mprof);
void mprof_write_calls(struct mprof *mprof);
void mprof_write_samples(struct mprof *mprof);
void mprof_write_exceptions(struct mprof *mprof);
void mprof_write_monitors(struct mprof *mprof);
void mprof_write_heapshots(struct mprof *mprof);
void mprof_write_counters(struct mprof *mprof);
void mprof_write_stats(struct mprof *mprof);
/* Returns whether --track or --find has met any object. */
bool mprof_write_history(FILE *out, const struct mprof_options *options, const cJSON *answer);

/* output.c. Writes one line, with its control characters as question marks. */
void mprof_print(FILE *out, const char *indent, const char *format, ...) PRINTF(3, 4);
void mprof_print_text(FILE *out, const char *indent, const char *text);
/* An empty line, then the title. */
void mprof_heading(FILE *out, const char *title);

/* Returned by value, as a figure is. */
struct pointer_text {
    char text[24];
};

/* For "%.*s". The original prints types and methods of one name as rows that read the same. */
#define MPROF_PLAIN(name) origin_plain_length(name), (name)

struct pointer_text mprof_pointer(uint64_t address);
bool mprof_wants_thread(const struct mprof *mprof, uint64_t thread_row);

/* traces.c. Stacks with weights, each for some row of a report: its subject. */
struct traces {
    struct mprof *mprof;
    struct array rows;
    struct map row_ids;
    bool are_callers; /* the stacks are paths of calls */
    bool sorted;
};

/* Does nothing without --traces. Stacks whose innermost frames read the same count as one. */
void traces_add(struct traces *traces, uint64_t subject, uint64_t stack, uint64_t weight);
/* Writes the subject's traces, as "N `unit` from:". Nothing may be added afterwards. */
void traces_write(struct traces *traces, uint64_t subject, const char *unit);
void traces_deinit(struct traces *traces);

#endif
