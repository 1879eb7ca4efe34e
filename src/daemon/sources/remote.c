#include "daemon/sources/remote.h"

#include "common/clock.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sources/wire.h"
#include "decode/profile/process.h"

#include <inttypes.h>
#include <unistd.h>

#define ANSWER_PATIENCE_NS (60 * NS_PER_S)

/* Under the session's lock. */
struct remote {
    int fd;
    uint64_t asked, answered; /* numbers of commands; there is one at a time */
    bool waiting;
    uint64_t next_block;
    struct error answer;
};

static bool is_running(const struct session *session)
{
    return session->phase == SESSION_RUNNING;
}

static int command(struct session *session, const struct event *command, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + ANSWER_PATIENCE_NS;
    bool in_time = true;
    session_lock(session);
    while (in_time && is_running(session) && session->remote->waiting)
        in_time = thread_wait(&session->changed, &session->lock, deadline_ns);

    uint64_t number = 0;
    if (in_time && is_running(session)) {
        session->remote->waiting = true;
        wire_write_event(session->remote->fd, FRAME_COMMAND, number = ++session->remote->asked,
                         command);
    }
    /* The answer comes after the events that are queued, so a machine that sends is not silent. */
    uint64_t next_block = number ? session->remote->next_block : 0;
    while (in_time && is_running(session) && session->remote->answered != number) {
        in_time = thread_wait(&session->changed, &session->lock, deadline_ns);
        if (!in_time && is_running(session) && session->remote->next_block != next_block) {
            in_time = true;
            next_block = session->remote->next_block;
            deadline_ns = clock_now_ns() + ANSWER_PATIENCE_NS;
        }
    }

    int rc = 0;
    if (!is_running(session))
        rc = -ESRCH;
    else if (!in_time)
        rc = error_set(error, -ETIMEDOUT, "the machine of s%" PRIu64 " does not answer",
                       session->id);
    else if (session->remote->answer.message[0])
        rc = error_set(error, -EIO, "%s", session->remote->answer.message);
    if (number && is_running(session))
        session->remote->waiting = false;
    pthread_cond_broadcast(&session->changed);
    session_unlock(session);
    return rc;
}

static void interrupt(struct session *session)
{
    shutdown(session->remote->fd, SHUT_RDWR);
}

static const struct session_source remote_source = {.command = command, .interrupt = interrupt};

static void take_frame(struct session *session, struct block_reader *reader,
                       const struct frame *frame, const void *payload)
{
    if (frame->kind == FRAME_DONE) {
        session->remote->answered = frame->position;
        error_format(&session->remote->answer, 0, "%s", (const char *)payload);
        pthread_cond_broadcast(&session->changed);
    } else if (frame_holds_events(frame)) {
        process_count_block(session->profile->process, FRAME_HEADER_SIZE + frame->size);
        if (frame->position != session->remote->next_block ||
            !block_read(reader, frame, payload, session_sink(session)))
            session_warn(session, true, "some blocks of events were missing or damaged");
        session->remote->next_block = frame->position + 1;
    }
}

static void receive(struct session *session, int fd, struct array *payload)
{
    struct block_reader reader = {0};
    struct frame frame;
    for (bool open = true; open;) {
        session_unlock(session);
        enum frame_status status = wire_read(fd, FRAME_MAX_PAYLOAD, &frame, payload);
        session_lock(session);
        if ((open = status == FRAME_OK))
            take_frame(session, &reader, &frame, payload->items);
        else if (status != FRAME_SHORT)
            session_warn(session, true, "a block of events was damaged, or larger than %d MiB",
                         FRAME_MAX_PAYLOAD >> 20);
    }
    block_reader_deinit(&reader);
}

static int greet(struct connection *connection, struct remote *remote, struct array *payload,
                 struct error *error, struct session **out)
{
    struct frame frame;
    struct event process;
    if (wire_read(remote->fd, TOKEN_MAX, &frame, payload) != FRAME_OK ||
        frame.kind != FRAME_FORWARD)
        return error_set(error, -EPROTO, "this is not the protocol of Tapline " TAPLINE_VERSION);
    bool has_token = connection_try_token(connection, payload->items, frame.size);
    /* Read even so: closing with bytes unread would lose our answer. */
    bool has_hello =
        wire_read(remote->fd, (size_t)2 * EVENT_MAX_TEXT, &frame, payload) == FRAME_OK &&
        wire_read_event(payload->items, frame.size, &process) && process.kind == EVENT_PROCESS;
    if (!has_token)
        return error_set(error, -EPERM, "the token is wrong; set TAPLINE_TOKEN");
    if (!has_hello)
        return error_set(error, -EPROTO, "the hello is damaged");
    if (!(*out = session_create(connection->daemon, &process, geteuid())))
        return error_memory(error);
    (*out)->source = &remote_source;
    (*out)->remote = remote;
    return sessions_add(*out, &process, error);
}

void remote_serve(struct connection *connection)
{
    int fd = connection->fd;
    struct remote remote = {.fd = fd};
    struct array payload = {0};
    struct session *session = NULL;
    struct error error;
    int rc = greet(connection, &remote, &payload, &error, &session);
    wire_write_text(fd, FRAME_DONE, rc < 0 ? 0 : session->id, rc < 0 ? error.message : "");
    io_set_timeout(fd, SO_RCVTIMEO, 0);
    if (rc == 0 && session_begin(session)) {
        receive(session, fd, &payload);
        session_finish(session);
    }
    session_release(session);
    array_deinit(&payload);
}
