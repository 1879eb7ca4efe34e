#include "daemon/control/requests.h"

#include "common/clock.h"
#include "daemon/control/subscription.h"
#include "daemon/control/targets.h"
#include "decode/query/query.h"
#include "protocol/json_shortage.h"
#include "protocol/rpc.h"

enum { MAX_BATCH = 100, READ_SIZE = 1 << 14 };

int connection_target(struct connection *connection, const cJSON *params, struct error *error,
                      struct target *out)
{
    const cJSON *target = json_get(params, "target");
    char digits[32];
    const char *text = cJSON_GetStringValue(target);
    if (cJSON_IsNumber(target) && snprintf(digits, sizeof digits, "%d", target->valueint) > 0)
        text = digits;
    if (target && !text && !cJSON_IsNull(target))
        return error_set(
            error, -EINVAL,
            "'target' must be the id of a session or a run, a pid or a program's name");
    return targets_find(connection->daemon, connection->uid, text, error, out);
}

int connection_query(struct target *target, const char *method, const cJSON *params,
                     struct error *error, cJSON *result)
{
    if (json_get(params, "time"))
        return error_set(error, -EIO,
                         "--time needs a recording; make one with 'tapline run -o FILE'");
    struct profile *profile = NULL;
    int rc = target_snapshot(target, error, &profile);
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
    struct target target = {0};
    int rc = connection_target(connection, params, error, &target);
    /* The scan at exit is judged process by process. */
    target.is_run &= !target.is_default || strcmp(name, "leaks") != 0;
    if (rc == 0)
        rc = connection_query(&target, name, params, error, result);
    target_release(&target);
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

static int refuse_for_memory(struct connection *connection, const cJSON *id)
{
    uint64_t shortages = json_shortages();
    cJSON *reply =
        rpc_error(id, RPC_FAILED, "the daemon is out of memory; ask for less, with --limit");
    int rc = -ENOMEM;
    if (json_shortages() == shortages)
        rc = connection_send(connection, reply);
    else
        cJSON_Delete(reply);
    if (rc == -ENOMEM)
        connection_tell_shortage(connection->fd);
    return rc;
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
        rc = connection_send(connection, reply);
    else
        cJSON_Delete(reply);
    if (rc == -ENOMEM)
        rc = refuse_for_memory(connection, json_get(request, "id"));
    else if (connection->afterwards)
        connection->afterwards(connection);
    connection->afterwards = NULL;
    cJSON_Delete(request);
    io_extras_close(&connection->extras);
    return rc == 0 && connection->trusted;
}

/* The end of the first line that has not been served, or NULL. */
static char *find_line_end(struct connection *connection)
{
    struct array *input = &connection->input;
    size_t left = input->count - connection->scanned;
    char *end = left ? memchr(ARRAY_AT(input, char, connection->scanned), '\n', left) : NULL;
    connection->scanned = end ? (size_t)(end - (char *)input->items) : input->count;
    return end;
}

/* Does not wait. False if the connection has failed. */
static bool receive(struct connection *connection)
{
    struct array *input = &connection->input;
    if (connection->served)
        array_remove(input, 1, 0, connection->served);
    connection->scanned -= connection->served;
    connection->served = 0;
    char bytes[READ_SIZE];
    ssize_t size = io_receive(connection->fd, bytes, sizeof bytes, &connection->extras);
    if (size < 0)
        return size == -EAGAIN;
    /* The end of the stream ends the last line too. */
    if ((connection->input_has_ended = size == 0))
        bytes[size++] = '\n';
    if (array_append(input, 1, bytes, (size_t)size))
        return true;
    connection_tell_shortage(connection->fd);
    return false;
}

bool requests_serve(struct connection *connection, struct interest *next)
{
    if (!find_line_end(connection) && !receive(connection))
        return false;
    char *end = find_line_end(connection);
    if (connection->scanned - connection->served > RPC_MAX_REQUEST) {
        connection_send(connection,
                        rpc_error(NULL, RPC_INVALID_REQUEST, "a request may be at most 1 MiB"));
        return false;
    }
    if (end) {
        *end = '\0';
        const char *line = ARRAY_AT(&connection->input, char, connection->served);
        connection->served = ++connection->scanned;
        if (!serve_line(connection, line))
            return false;
    } else if (subscription_due_ns(connection) <= clock_now_ns() &&
               !subscription_update(connection)) {
        return false;
    }
    bool goes_on_at_once = connection->serve != requests_serve || find_line_end(connection);
    *next = (struct interest){{connection->fd, -1},
                              goes_on_at_once ? 0 : subscription_due_ns(connection)};
    return goes_on_at_once || !connection->input_has_ended;
}
