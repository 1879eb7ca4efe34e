/*
 * Hooked functions that before glibc 2.34 are in libpthread, librt or libanl, which the program may
 * load later or never.
 */
#ifndef AGENT_CORE_MODULES_OPTIONAL_H
#define AGENT_CORE_MODULES_OPTIONAL_H

#include "common/registry.h"

#include <stdbool.h>

typedef int optional_call(void *a, void *b, void *c, void *d);

struct optional_function {
    const char *name;
    void **real;
    optional_call *stand_in; /* what `real` points to while there is no such function */
};

REGISTRY_DECLARE(optional_functions, struct optional_function);

/*
 * Defines `real_NAME` for a function with up to four integer arguments. While there is no such
 * function, each call looks for it again, and else gives `result`.
 */
#define OPTIONAL_FUNCTION(name, type, result)                                                      \
    static __typeof__(type) *real_##name;                                                          \
    static int without_##name(void *a, void *b, void *c, void *d)                                  \
    {                                                                                              \
        optional_call *found = optional_find_now((void **)&real_##name, #name);                    \
        return found ? found(a, b, c, d) : (result);                                               \
    }                                                                                              \
    static const struct optional_function name##_row = {#name, (void **)&real_##name,              \
                                                        without_##name};                           \
    REGISTER(optional_functions, name##_row);

/* Looks for all that have not been found. At the start, or with the loader's lock. */
void optional_find_all(void);
/* For one that has not been found, at any time. Sets `*real` if it exists now. */
optional_call *optional_find_now(void **real, const char *name);

/* Whether this is the name of one that has not been found. */
bool optional_is_absent(const char *name);

static inline bool optional_is_found(const struct optional_function *function)
{
    return *function->real && *function->real != (void *)function->stand_in;
}

#endif
