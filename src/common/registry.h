/*
 * A table whose rows stand beside the code that they describe; the linker gathers them. Rows come
 * in link order, so a table whose order matters gives them a field for it.
 */
#ifndef COMMON_REGISTRY_H
#define COMMON_REGISTRY_H

#include "common/macros.h"

#include <stddef.h>

#define REGISTRY_DECLARE(table, type)                                                              \
    typedef const type table##_row;                                                                \
    extern const type *const table##_start[] __asm__("__start_" #table)                            \
        __attribute__((weak, visibility("hidden")));                                               \
    extern const type *const table##_stop[] __asm__("__stop_" #table)                              \
        __attribute__((weak, visibility("hidden")))

#define REGISTER(table, row)                                                                       \
    static const void *const table##_##row KEPT __attribute__((section(#table))) = &(row)

#define REGISTRY_COUNT(table) ((size_t)(table##_stop - table##_start))
#define REGISTRY_AT(table, index) (table##_start[index])

/* `break` acts as `continue` here: leave the loop with `return`. */
#define REGISTRY_EACH(table, row)                                                                  \
    for (size_t row##_index = 0; row##_index < REGISTRY_COUNT(table); row##_index++)               \
        for (table##_row * (row) = REGISTRY_AT(table, row##_index); (row); (row) = NULL)

#endif
