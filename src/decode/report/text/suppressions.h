#ifndef DECODE_REPORT_TEXT_SUPPRESSIONS_H
#define DECODE_REPORT_TEXT_SUPPRESSIONS_H

#include "decode/report/text/text.h"

/* A line for each of the "suppressions" of a heapshot or of the answer to `leaks`. */
void text_write_suppressions(const struct text *text, const cJSON *owner);

#endif
