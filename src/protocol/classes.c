#include "protocol/classes.h"

#include "common/strings.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MONO = 1 << RUNTIME_MONO, ANY = MONO | 1 << RUNTIME_NATIVE };

const struct class_info class_table[] = {
    {"alloc", CLASS_ALLOC, ANY, true},
    {"locks", CLASS_LOCKS, ANY, true},
    {"cpu", CLASS_CPU, ANY, false},
    {"gc", CLASS_GC, MONO, true},
    {"exceptions", CLASS_EXCEPTIONS, MONO, true},
    {"calls", CLASS_CALLS, MONO, false},
    {"counters", CLASS_COUNTERS, MONO, true},
    {"coverage", CLASS_COVERAGE, MONO, false},
    {"iomap", CLASS_IOMAP, MONO, false},
};
const size_t class_count = ARRAY_SIZE(class_table);

uint32_t classes_default(void)
{
    uint32_t classes = 0;
    for (size_t i = 0; i < class_count; i++)
        classes |= class_table[i].by_default ? class_table[i].bit : 0;
    return classes;
}

uint32_t classes_of_runtime(enum runtime runtime)
{
    uint32_t classes = 0;
    for (size_t i = 0; i < class_count; i++)
        classes |= class_table[i].runtimes >> runtime & 1 ? class_table[i].bit : 0;
    return classes;
}

static uint32_t class_named(const char *name, size_t length)
{
    for (size_t i = 0; i < class_count; i++) {
        if (strlen(class_table[i].name) == length &&
            !strncasecmp(class_table[i].name, name, length))
            return class_table[i].bit;
    }
    return 0;
}

static int refuse(const char *name, size_t length, struct error *error)
{
    char known[256] = "";
    for (size_t i = 0; i < class_count; i++)
        STRING_APPEND(known, ", ", "%s", class_table[i].name);
    return error_set(error, -EINVAL, "'%.*s' is not a class of events; choose from %s", (int)length,
                     name, known);
}

int classes_parse(const char *list, uint32_t usual, struct error *error, uint32_t *out)
{
    static const char separators[] = ", \t";
    list += strspn(list, separators);
    uint32_t classes = *list == '+' || *list == '-' ? usual : 0;
    do {
        bool remove = *list == '-';
        list += *list == '+' || *list == '-';
        size_t length = strcspn(list, separators);
        uint32_t bit = class_named(list, length);
        if (!bit)
            return refuse(list, length, error);
        classes = remove ? classes & ~bit : classes | bit;
        list += length + strspn(list + length, separators);
    } while (*list);
    *out = classes;
    return 0;
}
