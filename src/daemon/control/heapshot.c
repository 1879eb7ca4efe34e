/* The methods `heapshot`, `heapshot.await` and `why`. */
#include "daemon/control/connection.h"
#include "daemon/sessions/analyses.h"
#include "daemon/sessions/totals.h"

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
static int ask_about(struct target *target, uint64_t id, const char *method, const cJSON *params,
                     struct error *error, cJSON *result)
{
    cJSON *own = params ? cJSON_Duplicate(params, true) : cJSON_CreateObject();
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRIu64, id);
    if (id && !json_get(own, "shot"))
        json_add_text(own, "shot", digits);
    int rc = own ? connection_query(target, method, own, error, result) : error_memory(error);
    cJSON_Delete(own);
    return rc;
}

/* One process at a time, so that the others of a service go on. */
static int take_of_run(const struct target *target, const char *name, struct error *error,
                       uint64_t *id)
{
    struct array sessions = target_sessions(target);
    *id = sessions.count ? totals_next_heapshot(target->session) : 0;
    int rc = target_refuse_ended(target, error);
    ARRAY_EACH (&sessions, struct session *, entry) {
        struct error cause;
        int result = take(*entry, name, &cause);
        uint64_t own_id = result == 0 ? await_newest(*entry) : 0;
        session_lock(*entry);
        if (own_id && (*entry)->phase == SESSION_RUNNING) {
            session_inject(*entry,
                           (struct event){.kind = EVENT_RUN_HEAPSHOT, .field = {own_id, *id}});
            rc = rc == -ESRCH ? 0 : rc;
        }
        session_unlock(*entry);
        if (result < 0 && result != -ESRCH)
            rc = error_set(error, result, "s%" PRIu64 ": %.900s", (*entry)->id, cause.message);
    }
    sessions_release(&sessions);
    return rc;
}

static bool has_one_session(const struct target *target)
{
    return !target->is_run || totals_session_count(target->session) == 1;
}

static int heapshot(struct connection *connection, const cJSON *params, struct error *error,
                    cJSON *result)
{
    struct target target = {0};
    const char *name = json_text(params, "name", "");
    uint64_t id = 0;
    int rc = connection_target(connection, params, error, &target);
    if (rc == 0)
        rc = target.is_run ? take_of_run(&target, name, error, &id)
                           : take(target.session, name, error);
    if (rc == 0)
        rc = ask_about(&target, has_one_session(&target) ? await_newest(target.session) : id,
                       "heapshot.get", params, error, result);
    if (rc == 0)
        json_add(result, "session", target_summary(&target));
    target_release(&target);
    return rc;
}

/* A running session that has no heapshot yet gets one. The id is 0 if there is none. */
static int await_any(struct connection *connection, const cJSON *params, struct error *error,
                     struct target *target, uint64_t *id)
{
    int rc = connection_target(connection, params, error, target);
    if (rc < 0)
        return rc;
    struct session *session = target->session;
    target->is_run &= !target->is_default && !has_one_session(target);
    rc = session_command(session, NULL, error);
    *id = rc < 0 || target->is_run ? 0 : await_newest(session);
    if (rc == 0 && !*id && !target->is_run && !json_get(params, "shot")) {
        rc = take(session, "why", error);
        rc = rc == -ESRCH ? 0 : rc;
        *id = await_newest(session);
    }
    return rc;
}

static int why(struct connection *connection, const cJSON *params, struct error *error,
               cJSON *result)
{
    struct target target = {0};
    uint64_t id = 0;
    int rc = await_any(connection, params, error, &target, &id);
    rc = rc < 0 ? rc : ask_about(&target, id, "why", params, error, result);
    target_release(&target);
    return rc;
}

/* The first half of `why`, for a client that does the second itself. */
static int name_awaited(struct connection *connection, const cJSON *params, struct error *error,
                        cJSON *result)
{
    struct target target = {0};
    uint64_t id = 0;
    int rc = await_any(connection, params, error, &target, &id);
    if (rc == 0) {
        json_add_nonzero(result, "id", id);
        json_add_text(json_add_object(result, "session"), "id", target_name(&target).text);
    }
    target_release(&target);
    return rc;
}

METHOD("heapshot.await", name_awaited);
METHOD("heapshot", heapshot);
METHOD("why", why);
