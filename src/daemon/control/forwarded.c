#include "daemon/control/forwarded.h"

#include "common/clock.h"
#include "daemon/sources/remote.h"
#include "daemon/sources/wire.h"

#include <stdlib.h>

struct greeting {
    struct wire_reader reader;
    bool has_tried_token;
};

static bool receive_events(struct connection *connection, struct interest *next)
{
    next->fds[0] = connection->fd;
    return remote_receive(connection->stream);
}

static enum wire_status read_frame(const struct connection *connection, struct wire_reader *reader,
                                   size_t max_size)
{
    enum wire_status status = wire_read(reader, connection->fd, max_size);
    bool is_late = status == WIRE_WAITING && clock_now_ns() >= connection->token_due_ns;
    return is_late ? WIRE_CLOSED : status;
}

/* Leaves `out` alone while more has to come. */
static int greet(struct connection *connection, struct greeting *greeting, struct error *error,
                 struct remote **out)
{
    struct wire_reader *reader = &greeting->reader;
    if (!greeting->has_tried_token) {
        enum wire_status status = read_frame(connection, reader, TOKEN_MAX);
        if (status == WIRE_WAITING)
            return 0;
        if (status != WIRE_FRAME || reader->frame.kind != FRAME_FORWARD)
            return error_set(error, -EPROTO,
                             "this is not the protocol of Tapline " TAPLINE_VERSION);
        connection_try_token(connection, reader->payload.items, reader->frame.size);
        greeting->has_tried_token = true;
    }
    /* Read even after a wrong token: closing with bytes unread would lose our answer. */
    enum wire_status status = read_frame(connection, reader, (size_t)2 * EVENT_MAX_TEXT);
    if (status == WIRE_WAITING)
        return 0;
    if (!connection->trusted)
        return error_set(error, -EPERM, "the token is wrong; set TAPLINE_TOKEN");
    struct event process;
    if (status != WIRE_FRAME ||
        !wire_read_event(reader->payload.items, reader->frame.size, &process) ||
        process.kind != EVENT_PROCESS)
        return error_set(error, -EPROTO, "the hello is damaged");
    return remote_open(connection->daemon, connection->fd, connection->reactor, &process, error,
                       out);
}

bool forwarded_serve(struct connection *connection, struct interest *next)
{
    if (!connection->stream && !(connection->stream = calloc(1, sizeof(struct greeting))))
        return false;
    struct greeting *greeting = connection->stream;
    struct remote *remote = NULL;
    struct error error;
    int rc = greet(connection, greeting, &error, &remote);
    if (rc == 0 && !remote) {
        *next = (struct interest){{connection->fd, -1}, connection->token_due_ns};
        return true;
    }
    array_deinit(&greeting->reader.payload);
    free(greeting);
    connection->stream = remote;
    if (rc < 0) {
        wire_write_text(connection->fd, FRAME_DONE, 0, error.message);
        return false;
    }
    connection->serve = receive_events;
    reactor_set_rank(connection->reactor, RANK_SESSION);
    next->deadline_ns = 0;
    return true;
}
