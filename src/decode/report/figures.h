/* Numbers as people read them. JSON_UNKNOWN comes out as "-". */
#ifndef DECODE_REPORT_FIGURES_H
#define DECODE_REPORT_FIGURES_H

#include "decode/query/metrics.h"

/* Returned by value, so that `figure_bytes(n).text` can stand in a printf. */
struct figure {
    char text[32];
};

struct figure figure_count(uint64_t count);
struct figure figure_bytes(uint64_t bytes);
struct figure figure_duration(uint64_t ns);
struct figure figure_share(uint64_t part, uint64_t whole);
struct figure figure_of(enum unit unit, uint64_t value);

static inline const char *figure_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
