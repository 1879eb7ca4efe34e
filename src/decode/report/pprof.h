/* Gzipped pprof profiles, with lines, inlining and mappings. */
#ifndef DECODE_REPORT_PPROF_H
#define DECODE_REPORT_PPROF_H

#include "decode/report/export.h"

enum pprof_columns {
    PPROF_ALL,     /* each metric of the source */
    PPROF_SCRAPED, /* only those that Go's profiles have, since scrapers count on that */
};

/* With PPROF_SCRAPED, a base is an earlier state of the same session. */
int pprof_write(const struct export_job *job, enum pprof_columns columns, struct error *error);

#endif
