/* Symbols that were found after a session, kept apart so that they serve many profiles. */
#ifndef DECODE_NAMES_ADDED_SYMBOLS_H
#define DECODE_NAMES_ADDED_SYMBOLS_H

#include "decode/profile/stacks.h"

/* All zeros is an empty one. */
struct added_symbols {
    struct array frames;
    struct map firsts; /* by place: the index of its first frame, plus one */
};

struct added_frame {
    uint64_t place;
    char *function, *file;
    uint32_t line;
    bool inlined;
};

/* Copies the texts. A place's frames must come together, innermost first. */
bool added_symbols_put(struct added_symbols *added, struct added_frame frame);
void added_symbols_deinit(struct added_symbols *added);

/*
 * For a profile that takes no more events. They replace the symbols of each place for which they
 * have more: a name, a line or inlined frames. Returns whether there was such a place.
 */
bool added_symbols_apply(const struct added_symbols *added, struct profile *profile);

#endif
