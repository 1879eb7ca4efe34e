#include "clients/rpc/question.h"

#include "clients/rpc/fetch.h"
#include "clients/rpc/target.h"
#include "decode/query/query.h"
#include "decode/query/session.h"
#include "decode/run/load.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The answer, to delete; NULL after an error. */
static cJSON *ask_daemon(const char *connect, const char *method, const cJSON *params,
                         struct error *error, int *rc)
{
    char *text = NULL;
    *rc = target_ask_daemon(connect, method, params, error, &text);
    cJSON *answer = *rc == 0 ? json_parse(text) : NULL;
    free(text);
    return answer;
}

bool question_needs_names(const char *connect, struct late_names *names, const char *target)
{
    if (!names || names->search->paths)
        return names;
    /* DEBUGINFOD_URLS is often set for good, and mostly adds nothing to what the run has found. */
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", target);
    json_add_text(params, "reports", "modules");
    cJSON *report = ask_daemon(connect, "report", params, &(struct error){0}, &(int){0});
    bool may_help = late_names_may_help(names, json_get(report, "modules"));
    cJSON_Delete(report);
    cJSON_Delete(params);
    return may_help;
}

static void replace(cJSON *params, const char *key, const char *text)
{
    cJSON_DeleteItemFromObjectCaseSensitive(params, key);
    json_add_text(params, key, text);
}

/* Has the daemon take the heapshot, if one is due, and makes `params` name it. */
static int await_heapshot(const struct question *question, bool is_new, cJSON *params,
                          struct error *error)
{
    int rc;
    cJSON *shot = ask_daemon(question->connect, is_new ? "heapshot" : "heapshot.await",
                             question->params, error, &rc);
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, json_u64(shot, "id", 0));
    if (rc == 0)
        replace(params, "target", json_text(json_get(shot, "session"), "id", ""));
    if (json_u64(shot, "id", 0) && !json_get(params, "shot"))
        json_add_text(params, "shot", id);
    cJSON_Delete(shot);
    return rc;
}

/* The daemon may have no access to the files, so it sends its tables, and they are named here. */
static int answer_from_tables(const struct question *question, struct error *error, cJSON *result)
{
    bool is_heapshot = strcmp(question->method, "heapshot") == 0;
    cJSON *params = cJSON_Duplicate(question->params, true);
    int rc = is_heapshot || strcmp(question->method, "why") == 0
                 ? await_heapshot(question, is_heapshot, params, error)
                 : 0;
    struct profile *profile = NULL;
    if (rc == 0)
        rc = fetch_session(question->connect, question->names, json_text(params, "target", NULL),
                           params, error, &profile);
    if (rc == 0)
        rc = query_ask(query_find(is_heapshot ? "heapshot.get" : question->method), profile, params,
                       error, result);
    if (rc == 0 && is_heapshot)
        session_describe(profile, json_add_object(result, "session"));
    profile_destroy(profile);
    cJSON_Delete(params);
    return rc;
}

static int answer_from_file(const struct question *question, struct target_file *file,
                            struct error *error, cJSON *result)
{
    struct profile *profile = NULL;
    file->request.namer = late_names_for_input(question->names);
    int rc = load_target(&file->input, &file->request, error, &profile);
    if (rc == 0)
        rc = query_ask(query_find(question->method), profile, question->params, error, result);
    profile_destroy(profile);
    input_close(&file->input);
    return rc;
}

int question_ask(const struct question *question, struct error *error, char **answer)
{
    const char *target = json_text(question->params, "target", NULL);
    struct target_file file;
    int rc =
        query_find(question->method) ? target_open_file(target, question->params, error, &file) : 0;
    if (rc < 0)
        return rc;
    if (rc == 0 && !question_needs_names(question->connect, question->names, target))
        return target_ask_daemon(question->connect, question->method, question->params, error,
                                 answer);
    cJSON *result = cJSON_CreateObject();
    rc = rc ? answer_from_file(question, &file, error, result)
            : answer_from_tables(question, error, result);
    return target_give_answer(rc, result, error, answer);
}
