#include "protocol/rpc.h"

#include "common/io.h"
#include "common/strings.h"

#include <stdlib.h>
#include <string.h>

static cJSON *envelope(cJSON *id)
{
    cJSON *message = cJSON_CreateObject();
    json_add_text(message, "jsonrpc", "2.0");
    if (id)
        json_add(message, "id", id);
    return message;
}

static cJSON *reply_to(const cJSON *id)
{
    return envelope(id ? json_keep_integers(cJSON_Duplicate(id, true)) : cJSON_CreateNull());
}

cJSON *rpc_request(const char *method, const cJSON *params, bool wants_reply)
{
    cJSON *message = envelope(wants_reply ? cJSON_CreateNumber(1) : NULL);
    json_add_text(message, "method", method);
    if (params)
        json_add(message, "params", cJSON_CreateObjectReference(params->child));
    return message;
}

cJSON *rpc_result(const cJSON *id, cJSON *result)
{
    cJSON *message = reply_to(id);
    json_add(message, "result", result ? result : cJSON_CreateObject());
    return message;
}

cJSON *rpc_error(const cJSON *id, enum rpc_code code, const char *message)
{
    cJSON *reply = reply_to(id);
    cJSON *error = json_add(reply, "error", cJSON_CreateObject());
    json_add(error, "code", cJSON_CreateNumber(code));
    json_add_text(error, "message", message);
    return reply;
}

int rpc_send(int socket, cJSON *message, const int *fds, size_t fd_count)
{
    char *line = cJSON_PrintUnformatted(message);
    cJSON_Delete(message);
    if (!line)
        return -ENOMEM;
    size_t size = strlen(line) + 1;
    line[size - 1] = '\n';
    ssize_t sent = io_send(socket, &(struct iovec){line, size}, 1, fds, fd_count, 0);
    int rc = sent < 0 ? (int)sent : io_write_all(socket, line + sent, size - (size_t)sent);
    free(line);
    return rc;
}

int rpc_read_reply(char *line, struct error *error, const char **result)
{
    static const char success[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":";
    char *last_brace = strrchr(line, '}');
    if (string_starts_with(line, success) && last_brace) {
        *last_brace = '\0';
        *result = line + strlen(success);
        return 0;
    }

    cJSON *reply = json_parse(line);
    const cJSON *failure = json_get(reply, "error");
    const cJSON *code = json_get(failure, "code");
    int number = code ? code->valueint : 0;
    error_format(error, 0, "%s", json_text(failure, "message", "the peer is not a Tapline daemon"));
    cJSON_Delete(reply);
    return number == RPC_INVALID_PARAMS ? -EINVAL : number == RPC_SHORTAGE ? -EAGAIN : -EIO;
}
