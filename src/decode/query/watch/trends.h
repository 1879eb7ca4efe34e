/* The metrics of one source, each as it is, as its growth since the mark, or as its rate. */
#ifndef DECODE_QUERY_WATCH_TRENDS_H
#define DECODE_QUERY_WATCH_TRENDS_H

#include "decode/query/metrics.h"
#include "decode/query/query.h"

enum { TRENDS_MAX = 7 };

struct trend {
    const char *name; /* METRIC, METRIC.growth or METRIC.rate */
    size_t metric;
    enum trend_kind { TREND_NONE, TREND_GROWTH, TREND_RATE } kind;
};

struct trends {
    struct query *query;
    const struct metric_source *source;
    struct trend fields[TRENDS_MAX]; /* the first is the one to rank by */
    size_t count;
};

/* Reads the parameters "source" and "fields". Fails if the source was not measured. */
int trends_init(struct trends *trends, struct query *query, struct error *error);

/* Time is spent where it is spent, but a request for memory or a lock is its caller's. */
static inline bool trends_skips_wrappers(const struct trends *trends)
{
    return trends->source->class_bit != CLASS_CPU;
}

/* A stack and type may come many times: their figures are the sums of what they come with. */
typedef void trends_taker(void *context, const struct sample *sample,
                          const int64_t values[TRENDS_MAX]);
void trends_collect(const struct trends *trends, trends_taker *take, void *context);

/* Adds a sum of field `index`, in the unit that people read. */
void trends_add_sum(const struct trends *trends, cJSON *object, const char *key, size_t index,
                    int64_t sum);
/* Per second, for what has been added since query->before, or without one since the start. */
uint64_t trends_rate(const struct query *query, uint64_t added);

#endif
