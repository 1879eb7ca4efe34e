#include "decode/query/managed.h"

#include "decode/profile/objects.h"
#include "decode/profile/process.h"
#include "decode/profile/texts.h"
#include "decode/query/metrics.h"

#include <stdlib.h>

bool managed_is_runtime(const struct profile *profile)
{
    return process_runtime(&profile->process->row) == RUNTIME_MONO;
}

cJSON *managed_add_section(const struct query *query, cJSON *report, const char *key,
                           uint32_t class_bit)
{
    if (!managed_is_runtime(query->profile))
        return NULL;
    if (!class_bit || metrics_measured(query->profile, class_bit))
        return json_add_object(report, key);
    json_add_null(report, key);
    return NULL;
}

static void amend_figures(cJSON *object, bool walked)
{
    static const char *const from_walks[] = {"live_count", "live_bytes", "peak_bytes",
                                             "peak_time_ns"};
    json_make_null(object, "temporary_count");
    for (size_t i = 0; !walked && i < ARRAY_SIZE(from_walks); i++)
        json_make_null(object, from_walks[i]);
}

static void amend_list(cJSON *list, bool walked)
{
    cJSON *item;
    cJSON_ArrayForEach (item, list)
        amend_figures(item, walked);
}

void managed_amend_alloc(const struct profile *profile, cJSON *alloc)
{
    if (!managed_is_runtime(profile))
        return;
    const struct array *censuses = &profile->objects->censuses;
    const struct census_row *last = TABLE_ROW(censuses, struct census_row, censuses->count - 1);
    json_add_u64(alloc, "live_time_ns", last ? last->time_ns : JSON_UNKNOWN);
    amend_figures(alloc, last);
    amend_list(json_get(alloc, "sites"), last);
    amend_list(json_get(alloc, "types"), last);
    cJSON *top;
    cJSON_ArrayForEach (top, json_get(alloc, "top"))
        amend_list(top, last);
}

const char *managed_method(const struct query *query, uint64_t location)
{
    const struct frame_name *frames;
    size_t count = names_location(query->names, location, &frames);
    return location && count ? frames[count - 1].function : "(unknown)";
}

const char *managed_type(const struct query *query, uint64_t text)
{
    return text ? texts_get(query->profile, text) : "(unknown)";
}

void ranked_add(struct query *query, struct array *list, struct ranked item)
{
    query->out_of_memory |= !array_append(list, sizeof item, &item, 1);
}

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    int order = a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
    return order ? order : COMPARE((uintptr_t)a->row, (uintptr_t)b->row);
}

void ranked_sort(struct array *list, size_t limit)
{
    array_sort(list, sizeof(struct ranked), by_rank);
    list->count = list->count < limit ? list->count : limit;
}
