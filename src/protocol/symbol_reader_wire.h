/* What the symbol reader and its parent exchange. Both are of the same build. */
#ifndef PROTOCOL_SYMBOL_READER_WIRE_H
#define PROTOCOL_SYMBOL_READER_WIRE_H

#include "protocol/symbol_reader.h"

#include <limits.h>

#define READER_NAME "tapline-symbols"

/* Comes with the descriptors of the file and of those that are given. The addresses follow. */
struct reader_request {
    enum symbol_question question;
    bool near_path, names_only;
    uint64_t id, count;
    char path[PATH_MAX], given_path[PATH_MAX];
};

struct reader_reply {
    uint64_t size; /* of the records that follow */
    uint64_t loss;
};

/* Each is followed by its name and its file. */
struct reader_record {
    uint64_t index, start;
    uint32_t line, inlined;
};

#endif
