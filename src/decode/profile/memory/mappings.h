/* The memory that the program has mapped itself, by the stack that did it. */
#ifndef DECODE_PROFILE_MEMORY_MAPPINGS_H
#define DECODE_PROFILE_MEMORY_MAPPINGS_H

#include "decode/profile/profile.h"

struct mapping_site {
    uint64_t stack, thread;
    uint64_t calls, mapped_bytes;
    uint64_t resident_bytes; /* as of the latest survey */
};

struct mappings {
    struct array sites;

    void *ranges; /* a tsearch tree of struct mapped_range, none of which overlap */
    struct map site_numbers;
    struct map unmapped_sites; /* by thread: whose range its latest UNMAP took */
};

struct mapped_range {
    uint64_t start, end;
    size_t site;
};

extern const struct part mappings_part;

typedef void mapping_visitor(void *context, const struct mapped_range *range);
/* In address order. */
void mappings_each(const struct mappings *mappings, mapping_visitor *visit, void *context);

#endif
