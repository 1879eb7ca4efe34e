/* What the symbol reader and its parent exchange. Both are the same program. */
#ifndef DAEMON_SYMBOLS_READER_WIRE_H
#define DAEMON_SYMBOLS_READER_WIRE_H

#include "daemon/symbols/reader.h"

#include <limits.h>

#define READER_NAME "tapline-symbols"

/* Comes with the file's descriptor. The addresses follow. */
struct reader_request {
    enum symbol_question question;
    bool near_path, names_only;
    uint64_t id, count;
    char path[PATH_MAX];
};

/* An answer is its size in 8 bytes, then these, each followed by its name and its file. */
struct reader_record {
    uint64_t index, start;
    uint32_t line, inlined;
};

#endif
