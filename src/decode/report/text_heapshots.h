#ifndef DECODE_REPORT_TEXT_HEAPSHOTS_H
#define DECODE_REPORT_TEXT_HEAPSHOTS_H

#include "decode/report/text.h"

void text_write_heapshot(const struct text *text, const cJSON *shot);

#endif
