/* The answer to `report`: the session, then one member for each section. */
#ifndef DECODE_QUERY_REPORT_H
#define DECODE_QUERY_REPORT_H

#include "decode/query/query.h"

struct report_section {
    const char *name; /* in --reports */
    bool on_request;  /* left out unless --reports names it */
    /* If it was not measured, adds nothing, and the member becomes null. */
    void (*add)(struct query *query, cJSON *report);
};

/* The list in report.c gives their order. */
extern const struct report_section alloc_section, sizes_section, timeline_section, growth_section,
    memory_section, gc_section, locks_section, cpu_section, exceptions_section, calls_section,
    jit_section, loaded_section, counters_section, coverage_section, iomap_section, threads_section,
    heapshots_section, modules_section, stats_section, processes_section, programs_section;

#endif
