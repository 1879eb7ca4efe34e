/*
 * The method `ingest`. Once it has been answered, the rest of the connection is the output of
 * Mono's log profiler, which becomes a session. After its end comes one more line, with the
 * outcome.
 */
#include "daemon/control/connection.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sources/wire.h"
#include "decode/mlpd/mlpd.h"
#include "protocol/rpc.h"

#include <inttypes.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 17 };

struct ingest {
    struct session_source source; /* first, so that it leads back here */
    struct connection *connection;
    struct session *session; /* NULL until the header has come */
    bool running;
    int status;
    struct error error;
};

static int command(struct session *session, const struct event *event, struct error *error)
{
    if (!event)
        return 0;
    return error_set(error, -ENOTSUP,
                     "s%" PRIu64 " is fed by Mono's log profiler, which takes no commands from "
                     "Tapline; use 'tapline run' or 'tapline attach'",
                     session->id);
}

static void interrupt(struct session *session)
{
    shutdown(((const struct ingest *)session->source)->connection->fd, SHUT_RD);
}

/* Returns with the session's lock if it is running. */
static int begin(struct ingest *ingest, const struct event *process)
{
    struct connection *connection = ingest->connection;
    if (!(ingest->session = session_create(connection->daemon, process, connection->uid)))
        return error_memory(&ingest->error);
    ingest->session->source = &ingest->source;
    int rc = sessions_add(ingest->session, process, &ingest->error);
    ingest->running = rc == 0 && session_begin(ingest->session);
    return rc == 0 && !ingest->running ? error_memory(&ingest->error) : rc;
}

static void take(void *context, const struct event *events, size_t count)
{
    struct ingest *ingest = context;
    if (events->kind == EVENT_PROCESS)
        ingest->status = begin(ingest, events);
    if (!ingest->running)
        return;
    packed_take(session_sink(ingest->session), events, count);
}

static void take_chunk(void *ingest, struct chunk *chunk)
{
    chunk_deliver(chunk, &(struct mlpd_consumer){.sink = {take, ingest}});
}

static void receive(struct ingest *ingest, struct mlpd *mlpd)
{
    uint8_t bytes[READ_SIZE];
    for (ssize_t size = 1; size > 0 && ingest->status == 0;) {
        if (ingest->running)
            session_unlock(ingest->session);
        size = TEMP_FAILURE_RETRY(recv(ingest->connection->fd, bytes, sizeof bytes, 0));
        if (ingest->running)
            session_lock(ingest->session);
        int rc = size > 0 ? mlpd_feed(mlpd, bytes, (size_t)size, &ingest->error)
                          : mlpd_finish(mlpd, &ingest->error);
        ingest->status = rc < 0 ? rc : ingest->status;
    }
}

static void serve(struct connection *connection, const cJSON *params)
{
    (void)params;
    struct ingest ingest = {{.command = command, .interrupt = interrupt}, .connection = connection};
    struct mlpd *mlpd =
        mlpd_create("the input", (struct chunk_sink){take_chunk, .context = &ingest});
    io_set_timeout(connection->fd, SO_RCVTIMEO, 0);
    if (mlpd)
        receive(&ingest, mlpd);
    else
        ingest.status = error_memory(&ingest.error);
    mlpd_destroy(mlpd);
    if (ingest.running)
        session_finish(ingest.session);
    cJSON *outcome = ingest.status < 0 ? rpc_error(NULL, RPC_FAILED, ingest.error.message)
                                       : rpc_result(NULL, session_summary(ingest.session));
    rpc_send(connection->fd, outcome, NULL, 0);
    shutdown(connection->fd, SHUT_RDWR);
    session_release(ingest.session);
}

static int ingest(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    (void)params;
    (void)result;
    if (connection->daemon->options.upstream.size)
        return error_set(error, -ENOTSUP, "a forwarder keeps no sessions");
    connection->afterwards = serve;
    return 0;
}

METHOD("ingest", ingest);
