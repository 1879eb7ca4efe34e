/* The code that a runtime has loaded and compiled. */
#ifndef DECODE_PROFILE_MANAGED_CODE_H
#define DECODE_PROFILE_MANAGED_CODE_H

#include "decode/profile/profile.h"

/* Beyond this many units, those that have been unloaded are dropped from the list. */
enum { CODE_UNITS_KEPT = 4096, CODE_BUFFER_KINDS = 16 };

struct code_figures {
    uint64_t count, bytes, compile_ns;
};

struct code_totals {
    struct code_figures methods;
    struct code_figures buffers[CODE_BUFFER_KINDS];
    uint64_t loads[UNIT_KINDS], unloads[UNIT_KINDS];
};

struct unit_row {
    uint64_t kind, id, parent, name; /* as in LOAD */
    uint64_t loaded_ns, is_unloaded;
};

struct code {
    struct code_totals totals;
    struct array methods; /* struct code_figures, by location */
    struct array units;   /* in the order of their loading */

    struct map loaded[UNIT_KINDS]; /* by id: the index in `units`, plus one */
    size_t unloaded;
};

extern const struct part code_part;

#endif
