/* Numbers as people read them. JSON_UNKNOWN comes out as "-". */
#ifndef DECODE_REPORT_FIGURES_H
#define DECODE_REPORT_FIGURES_H

#include "decode/query/metrics.h"
#include "protocol/json.h"

/* Returned by value, so that `figure_bytes(n).text` can stand in a printf. */
struct figure {
    char text[32];
};

struct figure figure_count(uint64_t count);
struct figure figure_bytes(uint64_t bytes);
struct figure figure_duration(uint64_t ns);
struct figure figure_share(uint64_t part, uint64_t whole);
struct figure figure_of(enum unit unit, uint64_t value);

/* The same, for a member of an object. */
static inline struct figure figure_count_in(const cJSON *object, const char *key)
{
    return figure_count(json_u64(object, key, JSON_UNKNOWN));
}

static inline struct figure figure_bytes_in(const cJSON *object, const char *key)
{
    return figure_bytes(json_u64(object, key, JSON_UNKNOWN));
}

static inline struct figure figure_duration_in(const cJSON *object, const char *key)
{
    return figure_duration(json_u64(object, key, JSON_UNKNOWN));
}

struct phrase {
    char text[96];
};

/* Such as "1,000 blocks". */
struct phrase figure_counted(uint64_t count, const char *noun);
/* Such as "2 KiB in 3 blocks", from the members `prefix`bytes and `prefix`count. */
struct phrase figure_amount(const cJSON *object, const char *prefix, const char *noun);

#endif
