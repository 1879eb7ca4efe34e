/* The method `heapshot`. */
#include "daemon/connection.h"

static int heapshot(struct connection *connection, const cJSON *params, struct error *error,
                    cJSON *result)
{
    const char *name = json_text(params, "name", "");
    struct event command = {
        .kind = EVENT_HEAPSHOT, .text = name, .text_size = strnlen(name, NAME_MAX)};
    struct session *session = NULL;
    int rc = connection_target(connection, params, error, &session);
    rc = rc < 0 ? rc : session_command(session, &command, error);
    rc = rc < 0 ? rc : connection_query(session, "heapshot.latest", params, error, result);
    session_release(session);
    return rc;
}

METHOD("heapshot", heapshot);
