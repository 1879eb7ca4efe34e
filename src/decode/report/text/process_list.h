/* The answer of `ps` as text. */
#ifndef DECODE_REPORT_TEXT_PROCESS_LIST_H
#define DECODE_REPORT_TEXT_PROCESS_LIST_H

#include "decode/report/process_tree.h"

/* False when out of memory. */
bool text_write_process_list(const struct text *text, const cJSON *list,
                             const struct process_tree *tree);

#endif
