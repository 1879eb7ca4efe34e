/* The methods that list and steer sessions, and those about the daemon itself. */
#include "common/clock.h"
#include "common/procfs/rss.h"
#include "daemon/control/connection.h"
#include "daemon/control/targets.h"
#include "daemon/inspect/titles.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sessions/store.h"
#include "daemon/sessions/totals.h"
#include "daemon/symbols/symbolizer.h"
#include "decode/query/session.h"

#include <inttypes.h>
#include <unistd.h>

static int list(struct connection *connection, const cJSON *params, struct error *error,
                cJSON *result)
{
    const char *only = json_text(params, "run", NULL);
    struct target target = {0};
    int rc = only ? targets_find(connection->daemon, connection->uid, only, error, &target) : 0;
    if (rc < 0)
        return rc;
    struct array sessions = target.is_run ? totals_sessions(target.session)
                            : only
                                ? target_sessions(&target)
                                : targets_select(connection->daemon, connection->uid, NULL, NULL);
    target_release(&target);
    cJSON *items = json_add_array(result, "sessions");
    ARRAY_EACH (&sessions, struct session *, session) {
        titles_refresh(*session);
        json_add(items, NULL, session_summary(*session));
    }
    cJSON *runs = json_add_array(result, "runs");
    struct map seen = {0};
    ARRAY_EACH (&sessions, struct session *, session) {
        if (!(*session)->total || map_get(&seen, (*session)->run_id) ||
            !map_put(&seen, (*session)->run_id, 1))
            continue;
        cJSON *run = json_add_object(runs, NULL);
        session_add_run_id(run, "id", (*session)->run_id);
        json_add_u64(run, "session_count", totals_session_count(*session));
    }
    map_deinit(&seen);
    sessions_release(&sessions);
    return 0;
}

static bool is_running(struct session *session)
{
    session_lock(session);
    session_obey(session, NULL, &(struct error){0});
    bool running = session->phase <= SESSION_RUNNING;
    /* Or its run could end without it. */
    if (!running)
        session_await(session, SESSION_FINISHED);
    session_unlock(session);
    return running;
}

static int remove_target(struct connection *connection, const cJSON *params, struct error *error,
                         cJSON *result)
{
    if (!json_get(params, "target"))
        return error_set(error, -EINVAL, "say which session or run to remove");
    struct target target = {0};
    int rc = connection_target(connection, params, error, &target);
    if (rc < 0)
        return rc;
    struct array sessions =
        target.is_run ? totals_sessions(target.session) : target_sessions(&target);
    ARRAY_EACH (&sessions, struct session *, session) {
        if (rc == 0 && is_running(*session))
            rc = error_set(error, -EBUSY, "%s is still running; remove it once it has ended",
                           target_name(&target).text);
    }
    ARRAY_EACH (&sessions, struct session *, session) {
        if (rc == 0)
            sessions_remove(*session);
    }
    sessions_release(&sessions);
    json_add_text(result, "removed", target_name(&target).text);
    target_release(&target);
    return rc;
}

/* "a,b" or ["a", "b"]. */
static int read_classes(const cJSON *list, struct error *error, uint32_t *classes)
{
    bool single = !cJSON_IsArray(list);
    const cJSON *item = single ? list : list->child;
    int rc = 0;
    do {
        uint32_t some = 0;
        rc = classes_parse(json_string(item), 0, error, &some);
        *classes |= some;
    } while (rc == 0 && !single && item && (item = item->next));
    return rc;
}

static int switch_classes(struct connection *connection, const cJSON *params, size_t field,
                          struct error *error, cJSON *result)
{
    uint32_t classes = 0;
    struct target target = {0};
    int rc = read_classes(json_get(params, "classes"), error, &classes);
    rc = rc < 0 ? rc : connection_target(connection, params, error, &target);
    if (rc < 0)
        return rc;
    struct event command = {.kind = EVENT_ENABLED};
    command.field[field] = classes;
    if (target.is_run) {
        rc = target_switch_classes(&target, &command, error);
        json_add(result, "session", target_summary(&target));
    } else {
        /* In one turn, since a daemon that lags takes long over each cut. */
        session_lock(target.session);
        rc = session_obey(target.session, &command, error);
        json_add(result, "session", session_summarize(target.session));
        session_unlock(target.session);
    }
    target_release(&target);
    return rc;
}

static int enable(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    return switch_classes(connection, params, ENABLED_ON, error, result);
}

static int disable(struct connection *connection, const cJSON *params, struct error *error,
                   cJSON *result)
{
    return switch_classes(connection, params, ENABLED_OFF, error, result);
}

static int status(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    (void)params, (void)error;
    struct daemon *daemon = connection->daemon;
    struct array running = targets_select(daemon, 0, sessions_is_running, NULL);
    struct rss rss;
    json_add_text(result, "version", TAPLINE_VERSION);
    json_add_u64(result, "pid", (uint64_t)getpid());
    json_add_u64(result, "uptime_ns", clock_now_ns() - daemon->start_ns);
    json_add_u64(result, "rss_bytes",
                 rss_read("/proc/self/status", &rss) ? rss.bytes : JSON_UNKNOWN);
    json_add_u64(result, "reader_rss_bytes", symbolizer_reader_rss(daemon->symbolizer));
    json_add_u64(result, "workers", workers_size(daemon->workers));
    json_add_u64(result, "sessions", sessions_count(daemon).listed);
    json_add_u64(result, "running", running.count);
    sessions_release(&running);
    store_describe(daemon, result);
    cJSON *addresses = json_add_array(result, "listening");
    ARRAY_EACH (&daemon->addresses, const struct address, address)
        json_add_text(addresses, NULL, address->text);
    return 0;
}

static bool stay_open(struct connection *connection, struct interest *next)
{
    (void)connection, (void)next;
    return true;
}

/* Keeps the connection open, so that its closing tells the client that the daemon is gone. */
static void stop(struct connection *connection)
{
    connection->serve = stay_open;
    daemon_stop(connection->daemon);
}

static int shut_down(struct connection *connection, const cJSON *params, struct error *error,
                     cJSON *result)
{
    (void)params;
    if (!daemon_lets_see(connection->uid, geteuid()))
        return error_set(error, -EPERM, "only the daemon's owner can stop it");
    json_add_u64(result, "pid", (uint64_t)getpid());
    connection->afterwards = stop;
    return 0;
}

METHOD("ps", list);
METHOD("rm", remove_target);
METHOD("enable", enable);
METHOD("disable", disable);
METHOD("status", status);
METHOD("shutdown", shut_down);
