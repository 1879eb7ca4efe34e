/*
 * The symbols that reach forked children. A parent often forks before its code has been named, and
 * then each child is sent the same names. All descendants of a process keep them in one store.
 */
#ifndef DECODE_PROFILE_FORK_LATE_SYMBOLS_H
#define DECODE_PROFILE_FORK_LATE_SYMBOLS_H

#include "common/array.h"
#include "decode/event.h"

/* One profile's access to the store, which has a lock of its own. All zeros has no store yet. */
struct late_symbols {
    struct symbol_store *store;
    struct array arriving; /* the latest place's frames, which others must not see in part */
};

/* Makes the empty `child` use the same store. */
bool late_symbols_share(struct late_symbols *parent, struct late_symbols *child);
/* Takes a SYMBOL event, once there is a store. */
bool late_symbols_add(struct late_symbols *symbols, const struct event *event);
/* Yields the events of all who share the store. A place may come twice. */
void late_symbols_replay(const struct late_symbols *symbols, struct event_sink sink);
void late_symbols_deinit(struct late_symbols *symbols);

#endif
