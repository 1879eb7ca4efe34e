#ifndef DECODE_REPORT_EXPORT_PPROF_H
#define DECODE_REPORT_EXPORT_PPROF_H

#include "decode/report/export/export.h"

/*
 * The format `pprof` as scrapers expect it: with only the sample types that Go's profiles have.
 * A base is an earlier state of the same session.
 */
extern const struct export_format pprof_scraped;

#endif
