/* A view of a profile without the wrappers that a managed runtime puts between methods. */
#ifndef DECODE_NAMES_UNWRAPPED_H
#define DECODE_NAMES_UNWRAPPED_H

#include "decode/profile/profile.h"

/* Borrows all but the stacks from `profile`, and keeps its ids. To free; NULL when out of memory.
 */
struct profile *unwrapped_create(const struct profile *profile);

#endif
