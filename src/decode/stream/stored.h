/* A profile's tables as frames: the form in which the daemon stores a session. */
#ifndef DECODE_STREAM_STORED_H
#define DECODE_STREAM_STORED_H

#include "common/error.h"
#include "decode/profile/profile.h"

/* `summary` opens the file, so that sessions can be listed cheaply. 0 or a negative errno. */
int stored_write(int fd, const char *summary, const struct profile *profile);

/* A string to free, or NULL if the bytes are not a stored session. */
char *stored_summary(const uint8_t *data, size_t size);
/* Finds a cut in any file, and any damage in a small one, without reading a large one. */
int stored_check(const uint8_t *data, size_t size, struct error *error);
int stored_read(const uint8_t *data, size_t size, struct error *error, struct profile **out);

#endif
