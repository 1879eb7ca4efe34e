/* Out of memory, cJSON leaves items out and goes on. A report must not lose rows unnoticed. */
#ifndef PROTOCOL_JSON_SHORTAGE_H
#define PROTOCOL_JSON_SHORTAGE_H

#include <stdint.h>

/* Call it before any other thread starts. */
void json_count_shortages(void);
/* How many of this thread's allocations for JSON have failed. */
uint64_t json_shortages(void);

#endif
