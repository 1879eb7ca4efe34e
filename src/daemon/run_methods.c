/* The methods with which a client brackets a run. */
#include "common/clock.h"
#include "daemon/connection.h"
#include "daemon/gates.h"
#include "daemon/runs.h"
#include "daemon/sessions.h"
#include "daemon/targets.h"
#include "daemon/upstream.h"
#include "decode/query/session.h"

#include <sys/wait.h>

/* The descriptors are the daemon's end of the door, then the recording if there is one. */
static int begin(struct connection *connection, const cJSON *params, struct error *error,
                 cJSON *result)
{
    (void)result;
    struct io_extras *extras = &connection->extras;
    if (connection->run || !extras->fd_count || !json_hex(params, "key"))
        return error_set(error, -EINVAL, "a run needs a key, a door, and a connection of its own");
    if (strcmp(json_text(params, "version", ""), TAPLINE_VERSION) != 0)
        return error_set(error, -EPROTO,
                         "the daemon is of version " TAPLINE_VERSION
                         "; stop it with 'tapline shutdown'");
    int recording_fd = extras->fd_count > 1 ? extras->fds[1] : -1;
    extras->fds[1] = -1;
    if (!(connection->run = run_create(connection->daemon, connection->uid, params, recording_fd)))
        return error_memory(error);
    int door = extras->fds[0];
    extras->fds[0] = -1;
    int rc = gates_add_door(connection->daemon, door, connection->run);
    if (rc == -ESHUTDOWN)
        return error_set(error, rc, "the daemon is stopping; try again");
    return rc < 0 ? error_memory(error) : 0;
}

static bool is_in_run(const struct session *session, const void *run)
{
    return session->process[PROCESS_RUN] == ((const struct run *)run)->key;
}

/* So that a program which the agent never entered is listed, with the reason, and not missing. */
static struct session *stand_in(struct run *run, const cJSON *params, int status)
{
    char text[EVENT_MAX_TEXT];
    int size = snprintf(text, sizeof text, "%.255s%c%.2000s", json_text(params, "name", ""), '\0',
                        json_text(params, "command", ""));
    struct event process = {.kind = EVENT_PROCESS,
                            .field = {[PROCESS_PID] = (uint64_t)run->pid,
                                      [PROCESS_RUN] = run->key,
                                      [PROCESS_FLAGS] = PROCESS_IS_ROOT},
                            .text = text,
                            .text_size = (size_t)size};
    struct session *session = session_create(run->daemon, &process, run->uid);
    if (!session)
        return NULL;
    session->run = run_retain(run);
    if (sessions_add(session, &process, &(struct error){0}) < 0 || !session_begin(session)) {
        session_release(session);
        return NULL;
    }
    if (session->upstream)
        upstream_start(session->upstream);
    session_inject(session, process);
    session_inject(session, (struct event){.kind = EVENT_STARTED,
                                           .field = {clock_read_ns(CLOCK_REALTIME) / NS_PER_MS}});
    session_warn(session, true, "%s", json_text(params, "unprofiled", ""));
    struct event end = {.kind = EVENT_END,
                        .field = {WIFSIGNALED(status) ? STATE_KILLED : STATE_EXITED}};
    end.field[END_SIGNAL] = WIFSIGNALED(status) ? (uint64_t)WTERMSIG(status) + 1 : 0;
    end.field[END_EXIT_CODE] = WIFSIGNALED(status) ? 0 : (uint64_t)WEXITSTATUS(status) + 1;
    session_inject(session, end);
    session_finish(session);
    return session;
}

/* Returns once the daemon, and the recording, have the session's events up to now. */
static void bring_in(struct session *session, const char *warning)
{
    session_command(session, NULL, &(struct error){0});
    session_lock(session);
    if (warning && session->phase == SESSION_RUNNING)
        session_warn(session, false, "%s", warning);
    if (session->writer.sink.take && session->phase == SESSION_RUNNING)
        session_settle(session);
    if (session->phase == SESSION_RUNNING)
        session_flush(session);
    else if (session->writer.sink.take)
        session_await(session, SESSION_FINISHED);
    session_unlock(session);
}

/* Gives the ids of the run's sessions, the last image of its process, and any trouble. */
static int end(struct connection *connection, const cJSON *params, struct error *error,
               cJSON *result)
{
    struct run *run = connection->run;
    if (!run)
        return error_set(error, -EINVAL, "this connection has begun no run");
    int status = json_get(params, "status") ? (int)(json_u64(params, "status", 0) & 0xffff) : -1;
    run_note_end(run, status);
    struct array sessions = targets_select(connection->daemon, connection->uid, is_in_run, run);
    ARRAY_EACH (&sessions, struct session *, session)
        bring_in(*session, json_text(params, "warning", NULL));
    sessions_release(&sessions);

    /* Selected again, since those that only passed from a fork to an exec are gone by now. */
    sessions = sessions_select(connection->daemon, connection->uid, is_in_run, run);
    cJSON *ids = json_add_array(result, "sessions");
    uint64_t root = 0;
    ARRAY_EACH (&sessions, struct session *, session) {
        session_add_id(ids, NULL, (*session)->id);
        root = (*session)->process[PROCESS_FLAGS] & PROCESS_IS_ROOT ? (*session)->id : root;
    }
    sessions_release(&sessions);
    json_add_flag(result, "profiled", root);
    struct session *substitute = root || status < 0 ? NULL : stand_in(run, params, status);
    if (substitute)
        session_add_id(ids, NULL, root = substitute->id);
    session_release(substitute);
    if (root)
        session_add_id(result, "root", root);
    pthread_mutex_lock(&run->lock);
    json_add_text(result, "trouble", run->trouble.message[0] ? run->trouble.message : NULL);
    pthread_mutex_unlock(&run->lock);
    return 0;
}

METHOD("run.begin", begin);
METHOD("run.end", end);
