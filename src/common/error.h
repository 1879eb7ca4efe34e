/* A failure described for a person: the object, the cause and, where there is one, the remedy. */
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#include "common/macros.h"

#include <errno.h>

struct error {
    char message[1024];
};

void error_format(struct error *error, int cause, const char *format, ...) PRINTF(3, 4);

/* Evaluates to `code`, a negative errno. -EINVAL stands for wrong usage. */
#define error_set(error, code, ...) (error_format(error, 0, __VA_ARGS__), (code))
/* Appends the text of errno to the message, and evaluates to -EIO. */
#define error_system(error, ...) (error_format(error, errno, __VA_ARGS__), -EIO)
/* The same where a limit is the likely cause, with -EAGAIN. */
#define error_shortage(error, ...) (error_format(error, errno, __VA_ARGS__), -EAGAIN)
#define error_memory(error) error_set(error, -ENOMEM, "out of memory")

#endif
