/* What tells apart managed types, or methods, that have one name. */
#ifndef COMMON_ORIGIN_H
#define COMMON_ORIGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Begins what a profile adds to a name that is not unique, as in "Item (in Shop)". */
#define ORIGIN_MARK " (in "

enum { ORIGIN_MAX_TEXT = 256 };

struct origin {
    uint64_t identity;    /* equal only for the same type or method */
    char assemblies[192]; /* for the reader: its own, and those of its generic arguments */
};

/*
 * Adds a NUL and the origin to the `size` bytes of `text`, unless it is NULL or does not fit.
 * Returns the new size.
 */
size_t origin_append(char *text, size_t size, size_t capacity, const struct origin *origin);
bool origin_parse(const char *text, size_t size, struct origin *out);
/* The length of a name without its origin. */
int origin_plain_length(const char *name);

#endif
