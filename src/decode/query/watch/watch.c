#include "decode/query/watch/watch.h"

#include "common/clock.h"
#include "decode/profile/process.h"
#include "decode/query/session.h"

/* A rate over less time than this would be mostly noise. */
#define MIN_RATE_SPAN_NS (100 * NS_PER_MS)

int watch_advance(struct watch *watch, struct profile *profile, struct error *error)
{
    struct query query;
    int rc = query_init(&query, profile, NULL, error);
    if (rc < 0) {
        profile_destroy(profile);
        return rc;
    }
    query_deinit(&watch->query);
    bool is_too_soon =
        watch->now &&
        profile->process->row.time_ns - watch->now->process->row.time_ns < MIN_RATE_SPAN_NS;
    profile_destroy(is_too_soon ? watch->now : watch->before);
    *watch = (struct watch){profile, is_too_soon ? watch->before : watch->now, watch->mark, query};
    return 0;
}

int watch_set_mark(struct watch *watch, struct error *error)
{
    if (watch->now->process->row.state != STATE_RUNNING)
        return 0;
    profile_destroy(watch->mark);
    watch->mark = profile_copy_lean(watch->now);
    return watch->mark ? 0 : error_memory(error);
}

void watch_deinit(struct watch *watch)
{
    query_deinit(&watch->query);
    profile_destroy(watch->now);
    profile_destroy(watch->before);
    profile_destroy(watch->mark);
    *watch = (struct watch){0};
}

static cJSON *answer(struct query *query, const cJSON *question)
{
    struct error error;
    cJSON *result = cJSON_CreateObject();
    const struct query_method *method = query_find(question->string);
    int rc = method ? query_set_params(query, question, &error)
                    : error_set(&error, -ENOSYS, "there is no query '%.100s'", question->string);
    rc = rc < 0 ? rc : method->answer(query, &error, result);
    rc = rc == 0 && query->out_of_memory ? error_memory(&error) : rc;
    if (rc == 0)
        return result;
    cJSON_Delete(result);
    result = cJSON_CreateObject();
    json_add_text(result, "error", error.message);
    return result;
}

void watch_answer(struct watch *watch, const cJSON *queries, cJSON *out)
{
    /* The last moment of an ended session says little, so its rates are those of the whole run. */
    watch->query.before = watch->now->process->row.state == STATE_RUNNING ? watch->before : NULL;
    watch->query.mark = watch->mark;
    session_describe(watch->now, json_add_object(out, "session"));
    json_add_u64(out, "mark_ns", watch->mark ? watch->mark->process->row.time_ns : JSON_UNKNOWN);
    const cJSON *question;
    cJSON_ArrayForEach (question, queries) {
        cJSON *result = answer(&watch->query, question);
        if (!cJSON_AddItemToObject(out, question->string, result))
            cJSON_Delete(result);
    }
}
