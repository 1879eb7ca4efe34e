/* Ends the session of an attached process, when asked to or when its --duration is over. */
#include "common/clock.h"
#include "daemon/control/connection.h"
#include "daemon/control/parts.h"
#include "daemon/sessions/runs.h"
#include "daemon/sources/collector.h"

#include <inttypes.h>

static void silence(struct collector *collector)
{
    atomic_fetch_and(&collector->lanes.control->mode, ~(uint32_t)(CLASS_ALL | MODE_FREES));
}

static int take_command(struct session *session, void *state, const struct event *command,
                        struct error *error)
{
    (void)state, (void)error;
    if (command->kind != EVENT_END)
        return 0;
    if (session->phase == SESSION_RUNNING && session->collector) {
        silence(session->collector);
        collector_end(session->collector, STATE_DETACHED);
    }
    session_await(session, SESSION_ENDED);
    return 1;
}

/* The client detaches by itself; this is for one that was killed while it waited. */
static void end_if_overdue(struct session *session, void *state, bool asked)
{
    bool *ending = state;
    struct collector *collector = session->collector;
    uint64_t duration_ns = run_options(session->run)->duration_ns;
    if (asked || *ending || !duration_ns ||
        clock_now_ns() - collector->lanes.start_ns < duration_ns + NS_PER_S)
        return;
    *ending = true;
    silence(collector);
    collector_end(collector, STATE_DETACHED);
}

const struct feature detach_feature = {
    .state_size = sizeof(bool), .tick = end_if_overdue, .command = take_command};

static int detach_session(struct session *session, struct error *error)
{
    if (!(session->process[PROCESS_FLAGS] & PROCESS_SINCE_ATTACH))
        return error_set(error, -EIO,
                         "s%" PRIu64 " was not attached to, but started with the agent; stop "
                         "recording with 'tapline disable s%" PRIu64 " LIST'",
                         session->id, session->id);
    int rc = session_command(session, &(struct event){.kind = EVENT_END}, error);
    return rc == -ESRCH ? 0 : rc;
}

/* Succeeds for a session that has ended too, since the hooks may still have to be taken out. */
static int detach(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    struct target target = {0};
    int rc = connection_target(connection, params, error, &target);
    if (rc < 0)
        return rc;
    rc = detach_session(target.session, error);
    json_add(result, "session", session_summary(target.session));
    target_release(&target);
    return rc;
}

METHOD("detach", detach);
