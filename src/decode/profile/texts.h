/* The strings of a profile, each kept once. Rows hold their ids; 0 is the empty string. */
#ifndef DECODE_PROFILE_TEXTS_H
#define DECODE_PROFILE_TEXTS_H

#include "decode/profile/profile.h"

extern const struct part texts_part;

/* Takes `text` up to `size` bytes or its first NUL. */
uint64_t texts_add(struct profile *profile, const char *text, size_t size);
/* "" for an id that is not valid. Valid until the next texts_add. */
const char *texts_get(const struct profile *profile, uint64_t id);
/* Lets `copy`, which has the same strings, find them again. False when out of memory. */
bool texts_share_ids(struct texts *texts, struct texts *copy);

static inline uint64_t texts_add_event(struct profile *profile, const struct event *event)
{
    return texts_add(profile, event->text, event->text_size);
}

/* Of a text of the form "first NUL second". */
static inline uint64_t texts_add_second(struct profile *profile, const struct event *event)
{
    size_t size;
    const char *second = event_second_text(event, &size);
    return texts_add(profile, second, size);
}

#endif
