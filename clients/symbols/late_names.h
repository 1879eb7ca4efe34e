/* Names the frames of a profile afterwards, from the files that a search finds. Not thread-safe. */
#ifndef CLIENTS_SYMBOLS_LATE_NAMES_H
#define CLIENTS_SYMBOLS_LATE_NAMES_H

#include "clients/symbols/search.h"
#include "decode/names/added_symbols.h"
#include "decode/stream/input.h"
#include "protocol/symbol_reader.h"

/* All zeros, but for the search and the reader's program, is a new one. */
struct late_names {
    struct debug_search *search;
    struct symbol_reader reader;
    bool is_hurried; /* the same session comes again each second */

    struct map files; /* by module key: a struct debug_files, whose `fd` is -1 if it adds nothing */
    struct map asked; /* places */
    struct added_symbols added;
};

void late_names_deinit(struct late_names *names);

/* The profile is settled, and takes no more events. These two accept NULL for `names`. */
void late_names_apply(struct late_names *names, struct profile *profile);
struct input_namer late_names_for_input(struct late_names *names);

/* Whether there may be anything to add to a session with these `modules` in its report. */
bool late_names_may_help(struct late_names *names, const cJSON *modules);

#endif
