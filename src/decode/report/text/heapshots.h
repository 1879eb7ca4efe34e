#ifndef DECODE_REPORT_TEXT_HEAPSHOTS_H
#define DECODE_REPORT_TEXT_HEAPSHOTS_H

#include "decode/report/text/text.h"

void text_write_heapshot(const struct text *text, const cJSON *shot);
void text_write_why(const struct text *text, const cJSON *why);

/* A line of `lead`, then a kind of root, a type or a frame. */
void text_write_identity(const struct text *text, const char *lead, const cJSON *item);
/* A line for each, up to `limit`. */
void text_write_referrers(const struct text *text, const cJSON *referrers, int limit);

#endif
