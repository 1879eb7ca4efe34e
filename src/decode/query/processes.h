#ifndef DECODE_QUERY_PROCESSES_H
#define DECODE_QUERY_PROCESSES_H

#include <stdbool.h>

/* Whether a run's processes can be sorted by this field. */
bool processes_have_field(const char *name);

#endif
