#include "decode/query/managed/managed.h"

#include "decode/profile/process.h"
#include "decode/profile/texts.h"
#include "decode/query/metrics.h"

bool managed_is_runtime(const struct profile *profile)
{
    return process_runtime(&profile->process->row) == RUNTIME_MONO;
}

cJSON *managed_add_section(const struct query *query, cJSON *report, const char *key,
                           uint32_t class_bit)
{
    bool is_measured = class_bit ? metrics_measured(query->profile, class_bit)
                                 : managed_is_runtime(query->profile);
    return is_measured ? json_add_object(report, key) : NULL;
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
