/* The answer to `report`: the session, then one member for each registered section. */
#ifndef DECODE_QUERY_REPORT_H
#define DECODE_QUERY_REPORT_H

#include "decode/query/query.h"

struct report_section {
    const char *name; /* in --reports */
    int order;
    bool on_request; /* left out unless --reports names it */
    /* If it was not measured, adds nothing, and the member becomes null. */
    void (*add)(struct query *query, cJSON *report);
};

REGISTRY_DECLARE(report_sections, struct report_section);

#endif
