/* The method `diff`. Its parameters "before" and "after" are each {target, shot}. */
#include "decode/query/memory/diff.h"

#include "daemon/control/connection.h"

static int load(struct connection *connection, const cJSON *side, struct error *error,
                struct profile **out)
{
    if (!cJSON_IsObject(side) || (json_get(side, "shot") && !json_text(side, "shot", NULL)))
        return error_set(
            error, -EINVAL,
            "'before' and 'after' must each be like {\"target\": \"s1\", \"shot\": \"2\"}");
    struct target target = {0};
    int rc = connection_target(connection, side, error, &target);
    rc = rc < 0 ? rc : target_snapshot(&target, error, out);
    target_release(&target);
    return rc;
}

static int diff(struct connection *connection, const cJSON *params, struct error *error,
                cJSON *result)
{
    const cJSON *before = json_get(params, "before");
    const cJSON *after = json_get(params, "after");
    struct profile *first = NULL;
    struct profile *second = NULL;
    int rc = load(connection, before, error, &first);
    rc = rc < 0 ? rc : load(connection, after, error, &second);
    if (rc == 0)
        rc = diff_answer((struct diff_side){first, json_text(before, "shot", NULL)},
                         (struct diff_side){second, json_text(after, "shot", NULL)}, params, error,
                         result);
    profile_destroy(first);
    profile_destroy(second);
    return rc;
}

METHOD("diff", diff);
