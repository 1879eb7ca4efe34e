#ifndef COMMON_MACROS_H
#define COMMON_MACROS_H

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* Kept though nothing refers to it. Linkers too old for `retain` keep such sections anyway. */
#if __has_attribute(retain)
#define KEPT __attribute__((used, retain))
#else
#define KEPT __attribute__((used))
#endif
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* As in <sys/param.h>, which would bring in all of <signal.h>. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* The structure that `pointer` is the `member` of. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { PAGE_BYTES = 4096 };

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Visits an array of pointers that ends with NULL. */
#define LIST_EACH(list, item)                                                                      \
    for (__typeof__(**(list)) *const *item##_at = (list), *item; (item = *item##_at); item##_at++)

/* The same, and declares `item`_index. `break` acts as `continue` here. */
#define LIST_EACH_INDEXED(list, item)                                                              \
    for (size_t item##_index = 0; (list)[item##_index]; item##_index++)                            \
        for (__typeof__(**(list)) *item = (list)[item##_index]; item; item = NULL)

#endif
