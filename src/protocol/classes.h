/* The classes of events that a user switches on and off. The bits are part of the format. */
#ifndef PROTOCOL_CLASSES_H
#define PROTOCOL_CLASSES_H

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    CLASS_ALLOC = 1 << 0,
    CLASS_LOCKS = 1 << 1,
    CLASS_CPU = 1 << 2,
    CLASS_GC = 1 << 3,
    CLASS_EXCEPTIONS = 1 << 4,
    CLASS_CALLS = 1 << 5,
    CLASS_COUNTERS = 1 << 6,
    CLASS_COVERAGE = 1 << 7,
    CLASS_IOMAP = 1 << 8,
    CLASS_ALL = 0xffff,
};

enum runtime { RUNTIME_NATIVE, RUNTIME_MONO };

struct class_info {
    const char *name;
    uint32_t bit;
    uint32_t runtimes; /* a bit for each enum runtime that has the class */
    uint32_t by_default;
};

extern const struct class_info class_table[];
extern const size_t class_count;

uint32_t classes_default(void);
uint32_t classes_of_runtime(enum runtime runtime);
/* Reads "a,b". With "+a" or "-a" first, the list changes `usual` rather than replacing it. */
int classes_parse(const char *list, uint32_t usual, struct error *error, uint32_t *out);

#endif
