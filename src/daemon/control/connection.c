#include "daemon/control/connection.h"

#include "common/clock.h"
#include "daemon/control/subscription.h"
#include "daemon/control/targets.h"
#include "daemon/sessions/runs.h"
#include "daemon/sources/remote.h"
#include "daemon/sources/wire.h"
#include "decode/query/query.h"
#include "protocol/json_shortage.h"
#include "protocol/rpc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_UNAUTHENTICATED = 256,
    MAX_BATCH = 100,
    READ_SIZE = 1 << 14,
    GREETING_PATIENCE_S = 10,
    SEND_PATIENCE_S = 30,
};

static void leave_share(struct connection *connection)
{
    if (connection->share)
        atomic_fetch_sub(connection->share, 1);
    connection->share = NULL;
}

static void destroy(struct connection *connection)
{
    leave_share(connection);
    atomic_fetch_sub(&connection->daemon->connections, 1);
    free(connection);
}

bool connection_try_token(struct connection *connection, const char *token, size_t size)
{
    if (!connection->trusted && daemon_has_token(connection->daemon, token, size)) {
        connection->trusted = true;
        leave_share(connection);
    }
    return connection->trusted;
}

int connection_target(struct connection *connection, const cJSON *params, struct error *error,
                      struct session **out)
{
    const cJSON *target = json_get(params, "target");
    char digits[32];
    const char *text = cJSON_GetStringValue(target);
    if (cJSON_IsNumber(target) && snprintf(digits, sizeof digits, "%d", target->valueint) > 0)
        text = digits;
    if (target && !text && !cJSON_IsNull(target))
        return error_set(error, -EINVAL,
                         "'target' must be a session id, a pid or a program's name");
    return targets_find(connection->daemon, connection->uid, text, error, out);
}

int connection_query(struct session *session, const char *method, const cJSON *params,
                     struct error *error, cJSON *result)
{
    if (json_get(params, "time"))
        return error_set(error, -EIO,
                         "--time needs a recording; make one with 'tapline run -o FILE'");
    struct profile *profile = NULL;
    int rc = session_snapshot(session, error, &profile);
    if (rc == 0)
        rc = query_ask(query_find(method), profile, params, error, result);
    profile_destroy(profile);
    return rc;
}

/* -ENOSYS if there is no such method. */
static int call(struct connection *connection, const char *name, const cJSON *params,
                struct error *error, cJSON *result)
{
    REGISTRY_EACH (daemon_methods, method) {
        if (strcmp(method->name, name) == 0)
            return method->call(connection, params, error, result);
    }
    if (!query_find(name))
        return error_set(error, -ENOSYS,
                         "the daemon has no method '%.100s'; if it is an older one, stop "
                         "it with 'tapline shutdown'",
                         name);
    struct session *session = NULL;
    int rc = connection_target(connection, params, error, &session);
    if (rc == 0)
        rc = connection_query(session, name, params, error, result);
    session_release(session);
    return rc;
}

/* NULL for a notification. */
static cJSON *answer(struct connection *connection, const cJSON *request)
{
    const cJSON *id = json_get(request, "id");
    const cJSON *params = json_get(request, "params");
    const char *method = json_text(request, "method", NULL);
    if (!method || strcmp(json_text(request, "jsonrpc", ""), "2.0") != 0)
        return rpc_error(id, RPC_INVALID_REQUEST,
                         "a request needs \"jsonrpc\": \"2.0\" and a method");
    const char *token = json_text(params, "token", "");
    if (!connection_try_token(connection, token, strlen(token)))
        return rpc_error(id, RPC_DENIED,
                         "the token is missing or wrong; set TAPLINE_TOKEN to the daemon's");

    struct error error;
    cJSON *result = cJSON_CreateObject();
    int rc = cJSON_GetArraySize(params) && !cJSON_IsObject(params)
                 ? error_set(&error, -EINVAL, "parameters go by name, in an object")
                 : call(connection, method, params, &error, result);
    if (id && rc == 0)
        return rpc_result(id, result);
    cJSON_Delete(result);
    enum rpc_code code = rc == -EINVAL   ? RPC_INVALID_PARAMS
                         : rc == -ENOSYS ? RPC_NO_METHOD
                                         : RPC_FAILED;
    return id ? rpc_error(id, code, error.message) : NULL;
}

static cJSON *answer_batch(struct connection *connection, const cJSON *requests)
{
    if (!requests->child || cJSON_GetArraySize(requests) > MAX_BATCH)
        return rpc_error(NULL, RPC_INVALID_REQUEST, "a batch holds from 1 to 100 requests");
    cJSON *replies = cJSON_CreateArray();
    const cJSON *request;
    cJSON_ArrayForEach (request, requests)
        json_add(replies, NULL, answer(connection, request));
    if (cJSON_GetArraySize(replies))
        return replies;
    cJSON_Delete(replies);
    return NULL;
}

/* Returns whether the connection goes on. */
static bool serve_line(struct connection *connection, const char *line)
{
    if (!line[strspn(line, " \t\r")])
        return true;
    uint64_t shortages = json_shortages();
    cJSON *request = json_parse(line);
    cJSON *reply = !request ? rpc_error(NULL, RPC_PARSE_ERROR, "the line is not JSON")
                   : cJSON_IsArray(request) ? answer_batch(connection, request)
                                            : answer(connection, request);
    int rc = json_shortages() != shortages ? -ENOMEM : 0;
    if (rc == 0 && reply)
        rc = rpc_send(connection->fd, reply, NULL, 0);
    else
        cJSON_Delete(reply);
    if (rc == -ENOMEM)
        rc = rpc_send(connection->fd,
                      rpc_error(json_get(request, "id"), RPC_FAILED,
                                "the daemon is out of memory; ask for less, with --limit"),
                      NULL, 0);
    else if (connection->afterwards)
        connection->afterwards(connection, json_get(request, "params"));
    connection->afterwards = NULL;
    cJSON_Delete(request);
    io_extras_close(&connection->extras);
    return rc == 0 && connection->trusted;
}

/* The time for the token counts from the start, or a trickle of bytes could hold a place. */
static bool await_input(const struct connection *connection)
{
    if (connection->trusted)
        return io_readable(connection->fd, -1);
    int64_t left_ms = (int64_t)GREETING_PATIENCE_S * 1000 -
                      (int64_t)((clock_now_ns() - connection->start_ns) / NS_PER_MS);
    return left_ms > 0 && io_readable(connection->fd, (int)left_ms);
}

static ssize_t receive(struct connection *connection, struct array *input)
{
    if (!array_reserve(input, 1, READ_SIZE + 1) || !subscription_serve(connection) ||
        !await_input(connection))
        return -ETIMEDOUT;
    return io_receive(connection->fd, ARRAY_AT(input, char, input->count), READ_SIZE,
                      &connection->extras);
}

static void serve_lines(struct connection *connection)
{
    struct array input = {0};
    bool open = true;
    for (ssize_t size; open && (size = receive(connection, &input)) >= 0;) {
        char *text = input.items;
        size_t scanned = input.count;
        size_t served = 0;
        input.count += (size_t)size;
        /* The end of the stream ends the last line too. */
        if (!size)
            text[input.count++] = '\n';
        for (char *end; open && (end = memchr(text + scanned, '\n', input.count - scanned)) &&
                        (size_t)(end - text) - served <= RPC_MAX_REQUEST;) {
            *end = '\0';
            open = serve_line(connection, text + served);
            served = scanned = (size_t)(end - text) + 1;
        }
        array_remove(&input, 1, 0, served);
        if (input.count > RPC_MAX_REQUEST)
            rpc_send(connection->fd,
                     rpc_error(NULL, RPC_INVALID_REQUEST, "a request may be at most 1 MiB"), NULL,
                     0);
        open &= size && input.count <= RPC_MAX_REQUEST;
    }
    array_deinit(&input);
}

static void *serve(void *argument)
{
    struct connection *connection = argument;
    fcntl(connection->fd, F_SETFL, 0);
    io_set_timeout(connection->fd, SO_SNDTIMEO, SEND_PATIENCE_S * 1000);
    io_set_timeout(connection->fd, SO_RCVTIMEO, GREETING_PATIENCE_S * 1000);
    char first = 0;
    if (!connection->trusted && recv(connection->fd, &first, 1, MSG_PEEK) == 1 &&
        first == FRAME_MAGIC[0])
        remote_serve(connection);
    else if (connection->trusted || first)
        serve_lines(connection);

    subscription_end(connection);
    run_note_client_gone(connection->run);
    run_release(connection->run);
    io_extras_close(&connection->extras);
    close(connection->fd);
    destroy(connection);
    return NULL;
}

/* Counts the connection either way. Returns why it has to be refused, or NULL. */
static const char *count_in(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;
    bool has_room = atomic_fetch_add(&daemon->connections, 1) < CONNECTION_MAX;
    /* Shares of their own, so that neither kind can keep the owner out. */
    if (!connection->trusted) {
        connection->share = &daemon->unauthenticated;
        if (atomic_fetch_add(connection->share, 1) >= MAX_UNAUTHENTICATED)
            return "the daemon has too many connections that have not given the token";
    } else if (!daemon_lets_see(connection->uid, geteuid())) {
        connection->share = &daemon->guests;
        if (atomic_fetch_add(connection->share, 1) >= CONNECTION_MAX_GUESTS)
            return "the daemon has too many connections from other users";
    }
    return has_room ? NULL : "the daemon has too many connections";
}

static void turn_away(int fd, int code, const char *reason)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    rpc_send(fd, rpc_error(NULL, code, reason), NULL, 0);
    close(fd);
}

void connection_start(struct daemon *daemon, int fd, const struct ucred *peer)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        turn_away(fd, RPC_SHORTAGE, "the daemon is out of memory");
        return;
    }
    *connection =
        (struct connection){daemon, fd, .trusted = peer, .uid = peer ? peer->uid : geteuid(),
                            .start_ns = clock_now_ns()};
    const char *refusal = count_in(connection);
    if (!refusal && thread_spawn(serve, connection) == 0)
        return;
    destroy(connection);
    if (refusal)
        connection_refuse(fd, refusal);
    else
        turn_away(fd, RPC_SHORTAGE, "the daemon is out of memory or threads");
}

void connection_refuse(int fd, const char *reason)
{
    turn_away(fd, RPC_DENIED, reason);
}
