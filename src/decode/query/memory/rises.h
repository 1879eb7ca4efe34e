/* Judges whether what a site held, read at even intervals, looks like a leak. */
#ifndef DECODE_QUERY_MEMORY_RISES_H
#define DECODE_QUERY_MEMORY_RISES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Steps of a series. */
struct rise {
    size_t first, last;
};

/* A block is no site's while it is resized. This fills the short gaps that such moments leave. */
void rises_fill_gaps(uint64_t *bytes, size_t steps);
/* For a rise that lasts to the final step. */
bool rises_find(const uint64_t *bytes, size_t steps, struct rise *out);
/* For one that lasted until the program, which has ended, freed most of it in its last moments. */
bool rises_find_before_shutdown(const uint64_t *bytes, size_t steps, struct rise *out);

#endif
