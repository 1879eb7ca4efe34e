/* The section `counters`. */
#include "decode/profile/managed/counters.h"

#include "decode/profile/texts.h"
#include "decode/query/managed/managed.h"
#include "decode/query/metrics.h"
#include "decode/query/report.h"

static void add_point(const struct profile *profile, const struct counter_row *row,
                      struct counter_point point, cJSON *out)
{
    uint64_t scaled = point.value * (counter_tick_ns(row) ? counter_tick_ns(row) : 1);
    json_add_u64(out, "time_ns", point.time_ns);
    if (row->type == COUNTER_STRING)
        json_add_text(out, "value", texts_get(profile, point.value));
    else if (row->type == COUNTER_DOUBLE)
        json_add(out, "value", cJSON_CreateNumber(counter_double(point.value)));
    else if (row->type == COUNTER_UINT || row->type == COUNTER_ULONG)
        json_add_u64(out, "value", scaled);
    else
        json_add_i64(out, "value", (int64_t)scaled);
}

static void add_counter(const struct query *query, const struct counter_row *row, cJSON *out)
{
    const struct profile *profile = query->profile;
    json_add_text(out, "section", texts_get(profile, row->section));
    json_add_text(out, "name", texts_get(profile, row->name));
    json_add_text(out, "unit",
                  counter_tick_ns(row)              ? "ns"
                  : row->unit == COUNTER_BYTES      ? "bytes"
                  : row->unit == COUNTER_PERCENTAGE ? "percent"
                                                    : NULL);
    add_point(profile, row, row->latest, out);
    cJSON *history = json_add_array(out, "history");
    for (size_t i = 0; i < row->point_count && i < COUNTER_POINTS; i++) {
        if (row->points[i].time_ns < row->latest.time_ns)
            add_point(profile, row, row->points[i], json_add_object(history, NULL));
    }
    add_point(profile, row, row->latest, json_add_object(history, NULL));
}

/* Those that changed most come first, so that a limit keeps what is worth watching. */
static void add(struct query *query, cJSON *report)
{

    if (!metrics_measured(query->profile, CLASS_COUNTERS))
        return;
    const struct counters *counters = profile_part(query->profile, &counters_part);
    struct array ranking = {0};
    ARRAY_EACH (&counters->rows, const struct counter_row, row) {
        if (row->name && row->changes)
            ranked_add(query, &ranking,
                       (struct ranked){row->changes + (row->latest.value != 0),
                                       texts_get(query->profile, row->name), row});
    }
    ranked_sort(&ranking, query->limit);
    cJSON *list = json_add_array(report, "counters");
    ARRAY_EACH (&ranking, const struct ranked, item)
        add_counter(query, item->row, json_add_object(list, NULL));
    array_deinit(&ranking);
}

const struct report_section counters_section = {"counters", false, add};
