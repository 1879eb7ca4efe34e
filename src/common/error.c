#include "common/error.h"

#include "common/glibc/libraries.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, int cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);

    /* Not strerror, which may allocate: the agent comes here too. */
    const char *reason = cause ? glibc_error_text(cause) : NULL;
    size_t used = strlen(error->message);
    if (reason)
        snprintf(error->message + used, sizeof error->message - used, ": %s", reason);
}
