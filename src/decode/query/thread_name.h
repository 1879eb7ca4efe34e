#ifndef DECODE_QUERY_THREAD_NAME_H
#define DECODE_QUERY_THREAD_NAME_H

#include "decode/profile/texts.h"
#include "decode/profile/threads.h"

/* Of a thread's id or row. */
static inline const char *thread_name(const struct profile *profile, uint64_t id)
{
    const struct thread_row *row = TABLE_ROW(&profile->threads->rows, struct thread_row, id);
    return id >= THREADS_OTHERS ? "(later threads)" : row ? texts_get(profile, row->name) : "";
}

#endif
