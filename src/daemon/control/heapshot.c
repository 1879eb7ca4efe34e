/* The methods `heapshot` and `why`. */
#include "daemon/control/connection.h"
#include "daemon/sessions/analyses.h"

#include <inttypes.h>

/* Returns the id of the newest heapshot once it is complete, or 0 if there is none. */
static uint64_t await_newest(struct session *session)
{
    const struct heapshot_row *shot;
    uint64_t id = 0;
    session_lock(session);
    if (session->profile && heapshots_find(session->profile, NULL, &(struct error){0}, &shot) == 0)
        analyses_await(session, id = shot->id);
    session_unlock(session);
    return id;
}

static int take(struct session *session, const char *name, struct error *error)
{
    struct event command = {
        .kind = EVENT_HEAPSHOT, .text = name, .text_size = strnlen(name, NAME_MAX)};
    return session_command(session, &command, error);
}

/* By its id, since another may be on its way by now. */
static int ask_about(struct session *session, uint64_t id, const char *method, const cJSON *params,
                     struct error *error, cJSON *result)
{
    cJSON *own = params ? cJSON_Duplicate(params, true) : cJSON_CreateObject();
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRIu64, id);
    if (id && !json_get(own, "shot"))
        json_add_text(own, "shot", digits);
    int rc = own ? connection_query(session, method, own, error, result) : error_memory(error);
    cJSON_Delete(own);
    return rc;
}

static int heapshot(struct connection *connection, const cJSON *params, struct error *error,
                    cJSON *result)
{
    struct session *session = NULL;
    int rc = connection_target(connection, params, error, &session);
    rc = rc < 0 ? rc : take(session, json_text(params, "name", ""), error);
    if (rc == 0)
        rc = ask_about(session, await_newest(session), "heapshot.get", params, error, result);
    if (rc == 0)
        json_add(result, "session", session_summary(session));
    session_release(session);
    return rc;
}

/* A running session that has no heapshot yet gets one. */
static int why(struct connection *connection, const cJSON *params, struct error *error,
               cJSON *result)
{
    struct session *session = NULL;
    int rc = connection_target(connection, params, error, &session);
    rc = rc < 0 ? rc : session_command(session, NULL, error);
    uint64_t id = rc < 0 ? 0 : await_newest(session);
    if (rc == 0 && !id && !json_get(params, "shot")) {
        rc = take(session, "why", error);
        rc = rc == -ESRCH ? 0 : rc;
        id = await_newest(session);
    }
    rc = rc < 0 ? rc : ask_about(session, id, "why", params, error, result);
    session_release(session);
    return rc;
}

METHOD("heapshot", heapshot);
METHOD("why", why);
