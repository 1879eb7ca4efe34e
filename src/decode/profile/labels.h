/*
 * Texts that a program can replace for ever, such as the names of its threads. A label is a text
 * id, which texts_get reads, but one that no row holds any more gives its room back.
 *
 * A part that holds labels has a `keep_labels`. Adding a label may change the ids in the rows, so
 * store each in its row before adding another. A forked child inherits none.
 */
#ifndef DECODE_PROFILE_LABELS_H
#define DECODE_PROFILE_LABELS_H

#include "decode/profile/profile.h"

/* Takes `text` up to `size` bytes or its first NUL. */
uint64_t labels_add(struct profile *profile, const char *text, size_t size);
/* For a part's `keep_labels`, on each text id that it holds. */
void labels_keep(struct profile *profile, uint64_t *id);
/* For texts_get. NULL if the id is that of an ordinary text. */
const char *labels_get(const struct profile *profile, uint64_t id);

static inline uint64_t labels_add_event(struct profile *profile, const struct event *event)
{
    return labels_add(profile, event->text, event->text_size);
}

#endif
