/* What the name of a managed method tells. */
#ifndef PROTOCOL_MANAGED_NAMES_H
#define PROTOCOL_MANAGED_NAMES_H

#include "common/strings.h"

#include <string.h>

/* A dynamic method is called a wrapper too, but is the program's own code. */
static inline bool managed_is_wrapper(const char *function)
{
    return string_starts_with(function, "(wrapper ") &&
           !string_starts_with(function, "(wrapper dynamic-method)");
}

/* The wrapper that stands for a P/Invoke or an internal call, and not for a helper of the JIT. */
static inline bool managed_is_extern(const char *function)
{
    return string_starts_with(function, "(wrapper managed-to-native)") &&
           !strstr(function, ":__icall_wrapper_");
}

#endif
