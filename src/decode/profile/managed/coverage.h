/* The statements of the chosen assemblies, and how often each ran. */
#ifndef DECODE_PROFILE_MANAGED_COVERAGE_H
#define DECODE_PROFILE_MANAGED_COVERAGE_H

#include "decode/profile/profile.h"

struct source_method_row {
    uint64_t assembly, name; /* texts */
    uint64_t is_counted;     /* only its statements that say the same stand */
};

struct statement_row {
    uint64_t method; /* a row */
    uint64_t offset, is_counted;
    uint64_t file, line; /* a text and a number; both 0 if unknown */
    uint64_t runs;
};

struct coverage {
    struct array methods, statements;

    struct map method_rows, statement_rows;
};

extern const struct part coverage_part;

#endif
