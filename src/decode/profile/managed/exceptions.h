/* Exceptions by stack, thread and type, and the handlers that ran. */
#ifndef DECODE_PROFILE_MANAGED_EXCEPTIONS_H
#define DECODE_PROFILE_MANAGED_EXCEPTIONS_H

#include "decode/profile/profile.h"

struct throw_row {
    uint64_t stack, thread, type; /* the type is a text */
    uint64_t count;
};

struct exceptions {
    struct array throws;
    struct array clauses; /* struct clause_counts, by thread row */

    struct map throw_rows;
};

struct clause_counts {
    uint64_t of_kind[CLAUSE_KINDS];
};

extern const struct part exceptions_part;
/* NULL for a number that is no kind. */
extern const char *const clause_names[CLAUSE_KINDS];

#endif
