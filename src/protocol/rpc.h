/* JSON-RPC 2.0, one message a line. */
#ifndef PROTOCOL_RPC_H
#define PROTOCOL_RPC_H

#include "common/error.h"
#include "protocol/json.h"

enum { RPC_MAX_REQUEST = 1 << 20 };

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_FAILED = -32000,
    RPC_DENIED = -32001,
    RPC_SHORTAGE = -32002,
};

/* Each returns a message, or NULL when out of memory. `id` and `params` are borrowed. */
cJSON *rpc_request(const char *method, const cJSON *params, bool wants_reply);
/* Takes `result`. */
cJSON *rpc_result(const cJSON *id, cJSON *result);
cJSON *rpc_error(const cJSON *id, enum rpc_code code, const char *message);

/* Writes the message as a line, with descriptors if any, and frees it. 0 or a negative errno. */
int rpc_send(int socket, cJSON *message, const int *fds, size_t fd_count);

/*
 * Reads the reply to rpc_request. The result is cut out of `line` as text and not parsed, so
 * that it can be printed with its integers intact.
 */
int rpc_read_reply(char *line, struct error *error, const char **result);

#endif
