#include "decode/query/history/criteria.h"

#include "decode/profile/managed/objects.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "protocol/options.h"

#include <ctype.h>
#include <stdlib.h>

static int read_addresses(const char *list, struct error *error, struct criteria *out)
{
    const char *at = list + strspn(list, ", ");
    do {
        char *end;
        errno = 0;
        uint64_t address = strtoull(at, &end, 16);
        if (!isxdigit((unsigned char)*at) || errno || !strchr(", ", *end))
            return error_set(
                error, -EINVAL,
                "--track takes hexadecimal addresses, such as 0x7f10,0x7f80, not '%.200s'", list);
        if (!map_put(&out->addresses, address, 1))
            return error_memory(error);
        at = end + strspn(end, ", ");
    } while (*at);
    return 0;
}

static int read_condition(const char *text, struct error *error, struct criteria *out)
{
    int letter = text[0] && text[1] == ':' && text[2] ? toupper((unsigned char)text[0]) : 0;
    const char *value = letter ? text + 2 : "";
    uint64_t size;
    out->finds = true;
    if (letter == 'T')
        return array_append(&out->name_parts, sizeof value, &value, 1) ? 0 : error_memory(error);
    if (letter != 'S' || !options_parse_size(value, &size))
        return error_set(error, -EINVAL, "--find takes S:MINSIZE or T:NAMEPART, not '%.200s'",
                         text);
    out->min_size = MAX(size, out->min_size);
    return 0;
}

int criteria_read(const cJSON *params, struct error *error, struct criteria *out)
{
    *out = (struct criteria){0};
    int rc = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(params, "track"))
        rc = rc < 0 ? rc : read_addresses(json_string(item), error, out);
    cJSON_ArrayForEach (item, json_get(params, "find"))
        rc = rc < 0 ? rc : read_condition(json_string(item), error, out);
    return rc;
}

void criteria_deinit(struct criteria *criteria)
{
    map_deinit(&criteria->addresses);
    array_deinit(&criteria->name_parts);
    map_deinit(&criteria->verdicts);
}

static bool has_all_parts(const struct criteria *criteria, const char *name)
{
    ARRAY_EACH (&criteria->name_parts, const char *, part) {
        if (!strstr(name, *part))
            return false;
    }
    return true;
}

/* Wrappers such as strdup count, and so does the function that called them. */
static bool matches_stack(const struct criteria *criteria, const struct query *query,
                          uint64_t stack)
{
    const struct frame_name *frames[NAMES_MAX_FRAMES];
    size_t depth = names_stack(query->names, stacks_id(query->profile->stacks, stack), frames);
    for (size_t i = 0; i < depth && (i == 0 || frames[i - 1]->is_wrapper); i++) {
        if (has_all_parts(criteria, frames[i]->function))
            return true;
    }
    return false;
}

bool criteria_match_name(struct criteria *criteria, const struct query *query, uint64_t event_stack,
                         uint64_t type)
{
    if (!criteria->name_parts.count)
        return true;
    const struct profile *profile = query->profile;
    bool is_native = process_runtime(&profile->process->row) == RUNTIME_NATIVE;
    uint64_t key = is_native ? event_stack : type;
    uint64_t verdict = map_get(&criteria->verdicts, key);
    if (!verdict) {
        verdict =
            1U + (is_native ? matches_stack(criteria, query, event_stack)
                            : has_all_parts(criteria,
                                            texts_get(profile, objects_type_name(profile, type))));
        map_put(&criteria->verdicts, key, verdict);
    }
    return verdict == 2;
}
