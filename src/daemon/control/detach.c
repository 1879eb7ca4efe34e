/* Ends the sessions of an attach, when asked to or when its --duration is over. */
#include "common/clock.h"
#include "daemon/control/connection.h"
#include "daemon/control/parts.h"
#include "daemon/control/targets.h"
#include "daemon/sessions/runs.h"
#include "daemon/sources/collector.h"
#include "decode/profile/process.h"

#include <inttypes.h>

static void silence(struct collector *collector)
{
    atomic_store(&collector->lanes.control->is_detached, true);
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
static bool is_overdue(const struct run *run, const struct collector *collector)
{
    if (!run->options.duration_ns || (!run->attached_ns && run->has_client))
        return false;
    uint64_t start_ns = run->attached_ns ? run->attached_ns : collector->lanes.start_ns;
    return clock_now_ns() - start_ns >= run->options.duration_ns + NS_PER_S;
}

struct attach_state {
    bool is_ending, told_of_copies;
};

/* The client has warned only the sessions of the processes that it searched. */
static void warn_of_copies(struct session *session, struct attach_state *state, bool asked)
{
    /* A warning would keep the session of a fork that goes straight on to exec. */
    if (!asked && !session->profile->process->kinds[EVENT_ALLOC].count &&
        !atomic_load(&session->collector->lanes.control->exit_code))
        return;
    if (state->told_of_copies || !session->run->has_copies ||
        !session->process[PROCESS_PARENT_KEY] ||
        !(session->process[PROCESS_FLAGS] & PROCESS_SINCE_ATTACH))
        return;
    state->told_of_copies = true;
    session_warn(session, false,
                 "this process may have inherited a copy of the address of malloc or free from "
                 "before the attach, and calls through such a copy are not seen");
}

static void follow_run(struct session *session, void *context, bool asked)
{
    struct attach_state *state = context;
    struct run *run = session->run;
    if (!run)
        return;
    warn_of_copies(session, state, asked);
    if (asked || state->is_ending || !(run->is_detached || is_overdue(run, session->collector)))
        return;
    state->is_ending = true;
    run->is_detached = true;
    silence(session->collector);
    collector_end(session->collector, STATE_DETACHED);
}

const struct feature detach_feature = {
    .state_size = sizeof(struct attach_state), .tick = follow_run, .command = take_command};

static bool is_of_attach(const struct session *session)
{
    return session->process[PROCESS_FLAGS] & (PROCESS_SINCE_ATTACH | PROCESS_FOLLOWED);
}

static bool shares_attach(const struct session *session, const void *argument)
{
    const struct session *target = argument;
    return session != target && is_of_attach(session) && session->process[PROCESS_RUN] &&
           session->process[PROCESS_RUN] == target->process[PROCESS_RUN];
}

/* Succeeds for a session that has ended too, since the hooks may still have to be taken out. */
static int end_session(struct session *session, struct error *error)
{
    int rc = session_command(session, &(struct event){.kind = EVENT_END}, error);
    return rc == -ESRCH ? 0 : rc;
}

/* Lists the other sessions of the attach whose processes may still have the hooks. */
static int visit_others(struct connection *connection, struct session *target, bool ends_them,
                        struct error *error, cJSON *list)
{
    int rc = 0;
    struct run *run =
        ends_them ? run_find(connection->daemon, target->process[PROCESS_RUN], target->uid) : NULL;
    if (run)
        run->is_detached = true;
    run_release(run);
    struct array others =
        targets_select(connection->daemon, connection->uid, shares_attach, target);
    ARRAY_EACH (&others, struct session *, other) {
        if (ends_them && sessions_is_running(*other, NULL) && end_session(*other, error) < 0)
            rc = -EIO;
        uint64_t state = (*other)->listing.state;
        if (state == STATE_RUNNING || state == STATE_DETACHED || state == STATE_LOST)
            json_add(list, NULL, session_summary(*other));
    }
    sessions_release(&others);
    return rc;
}

static int detach(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    struct target target = {0};
    int rc = connection_target(connection, params, error, &target);
    if (rc < 0)
        return rc;
    struct session *session = target.session;
    bool ends_all = json_flag(params, "all") || (target.is_run && !target.is_default);
    if (is_of_attach(session))
        rc = end_session(session, error);
    else
        rc = error_set(error, -EIO,
                       "s%" PRIu64 " was not attached to, but started with the agent; stop "
                       "recording with 'tapline disable s%" PRIu64 " LIST'",
                       session->id, session->id);
    json_add(result, "session", session_summary(session));
    if (rc == 0)
        rc = visit_others(connection, session, ends_all, error, json_add_array(result, "others"));
    target_release(&target);
    return rc;
}

METHOD("detach", detach);
