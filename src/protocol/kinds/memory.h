/* Events about mappings and resident memory. Numbers 35-43. */
#ifndef PROTOCOL_KINDS_MEMORY_H
#define PROTOCOL_KINDS_MEMORY_H

/*
 * As with the heap, UNMAP comes before the call and MAP after it, so an mremap is one of each. A
 * survey of resident memory is SURVEY, a RESIDENT for each piece in address order, and SURVEY_END.
 * ALLOCATOR says that malloc is not glibc's, so that its memory may be in any anonymous mapping.
 */
/* clang-format off */
#define MEMORY_KINDS(X)                                                                            \
    X(MAP,          35, "map",          CLASS_ALLOC, 3, 1, 0)                                      \
    X(UNMAP,        36, "unmap",        0,           2, 1, 0)                                      \
    X(UNMAP_FAILED, 37, "unmap_failed", 0,           2, 1, 0)                                      \
    X(SURVEY,       38, "survey",       0,           0, 0, 0)                                      \
    X(RESIDENT,     39, "resident",     0,           4, 1, 0)                                      \
    X(SURVEY_END,   40, "survey_end",   0,           0, 0, 0)                                      \
    X(ALLOCATOR,    41, "allocator",    0,           0, 0, KIND_CONTEXT)
/* clang-format on */

enum { MAPPING_ADDRESS, MAPPING_SIZE, MAPPING_STACK };

/* The bytes are taken to be spread evenly over the piece. The area is an enum survey_area. */
enum { RESIDENT_ADDRESS, RESIDENT_SIZE, RESIDENT_BYTES, RESIDENT_AREA };

#endif
