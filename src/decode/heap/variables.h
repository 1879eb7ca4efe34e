/* Names the variables that hold roots, where a scan knew only their module. */
#ifndef DECODE_HEAP_VARIABLES_H
#define DECODE_HEAP_VARIABLES_H

#include "decode/heap/graph.h"
#include "decode/profile/profile.h"

/* Asks the profile's `variable_finder`, if it has one. False when out of memory. */
bool variables_name(const struct profile *profile, struct graph *graph);

#endif
