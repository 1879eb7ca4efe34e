/*
 * The method `ingest`. Once it has been answered, the rest of the connection is the output of
 * Mono's log profiler, which becomes a session. After its end comes one more line, with the
 * outcome.
 */
#include "daemon/control/connection.h"
#include "daemon/sessions/sessions.h"
#include "decode/mlpd/mlpd.h"
#include "protocol/rpc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 17 };

struct ingest {
    struct mlpd *mlpd;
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

static const struct session_source ingest_source = {.command = command};

/* Returns with the session's lock if it is running. */
static int begin(struct ingest *ingest, const struct event *process)
{
    struct connection *connection = ingest->connection;
    if (!(ingest->session = session_create(connection->daemon, process, connection->uid)))
        return error_memory(&ingest->error);
    ingest->session->source = &ingest_source;
    ingest->session->reactor = connection->reactor;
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

/* Reads once, without waiting. Returns whether more may come. */
static bool receive(struct ingest *ingest)
{
    int fd = ingest->connection->fd;
    /* What has come by now is still read. */
    if (atomic_load(&ingest->connection->daemon->stopping))
        shutdown(fd, SHUT_RD);
    uint8_t bytes[READ_SIZE];
    ssize_t size = TEMP_FAILURE_RETRY(recv(fd, bytes, sizeof bytes, MSG_DONTWAIT));
    if (size < 0 && errno == EAGAIN)
        return true;
    if (ingest->running)
        session_lock(ingest->session);
    int rc = size > 0 ? mlpd_feed(ingest->mlpd, bytes, (size_t)size, &ingest->error)
                      : mlpd_finish(ingest->mlpd, &ingest->error);
    ingest->status = rc < 0 ? rc : ingest->status;
    bool goes_on = size > 0 && ingest->status == 0;
    if (!goes_on)
        mlpd_destroy(ingest->mlpd);
    if (ingest->running && goes_on)
        session_unlock(ingest->session);
    else if (ingest->running)
        session_finish(ingest->session);
    return goes_on;
}

static bool serve(struct connection *connection, struct interest *next)
{
    struct ingest *ingest = connection->stream;
    next->fds[0] = connection->fd;
    if (receive(ingest)) {
        /* The stop does not wake a session that was just beginning. */
        next->deadline_ns = atomic_load(&connection->daemon->stopping) ? 0 : NO_DEADLINE;
        return true;
    }
    connection_send(connection, ingest->status < 0
                                    ? rpc_error(NULL, RPC_FAILED, ingest->error.message)
                                    : rpc_result(NULL, session_summary(ingest->session)));
    session_release(ingest->session);
    free(ingest);
    return false;
}

static void switch_to_stream(struct connection *connection)
{
    struct ingest *ingest = calloc(1, sizeof *ingest);
    if (!ingest || !(ingest->mlpd = mlpd_create(
                         "the input", (struct chunk_sink){take_chunk, .context = ingest}))) {
        free(ingest);
        connection_send(connection, rpc_error(NULL, RPC_FAILED, "out of memory"));
        shutdown(connection->fd, SHUT_RDWR);
        return;
    }
    ingest->connection = connection;
    connection->stream = ingest;
    connection->serve = serve;
    reactor_set_rank(connection->reactor, RANK_SESSION);
}

static int ingest(struct connection *connection, const cJSON *params, struct error *error,
                  cJSON *result)
{
    (void)params;
    (void)result;
    if (connection->daemon->options.upstream.size)
        return error_set(error, -ENOTSUP, "a forwarder keeps no sessions");
    connection->afterwards = switch_to_stream;
    return 0;
}

METHOD("ingest", ingest);
