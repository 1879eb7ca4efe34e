/* Flame graphs in SVG. They show without a script, which adds only zoom and search. */
#ifndef DECODE_REPORT_EXPORT_FLAMEGRAPH_H
#define DECODE_REPORT_EXPORT_FLAMEGRAPH_H

#include "decode/report/export/export.h"

/* Writes an <svg> element, with the widest frames, up to this many. */
void flamegraph_write(const struct export_job *job, size_t max_frames);
/* What all the graphs of a document share. It comes after them. */
void flamegraph_write_assets(FILE *out);

#endif
