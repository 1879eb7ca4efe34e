/* How an unwinder looks at the code of a process, its own or another. */
#ifndef COMMON_UNWIND_CODE_READER_H
#define COMMON_UNWIND_CODE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_place {
    enum { CODE_NONE, CODE_WITH_DATA, CODE_WITHOUT_DATA, CODE_GENERATED } kind;
    uint64_t module; /* any number that tells modules apart */
};

struct code_reader {
    /* Never faults. False unless all was read. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    /* `is_expected`: it should be code, which is worth a fresh look at the process's mappings. */
    struct code_place (*place_of)(void *context, uint64_t address, bool is_expected);
    void *context;
};

#endif
