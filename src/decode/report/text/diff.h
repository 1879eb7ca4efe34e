#ifndef DECODE_REPORT_TEXT_DIFF_H
#define DECODE_REPORT_TEXT_DIFF_H

#include "decode/report/text/text.h"

void text_write_diff(const struct text *text, const cJSON *diff);

#endif
