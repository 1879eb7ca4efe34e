#include "daemon/sources/remote.h"

#include "common/clock.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sources/wire.h"
#include "decode/profile/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define ANSWER_PATIENCE_NS (60 * NS_PER_S)
/* After this, other sessions get their turn. */
#define TURN_NS (2 * NS_PER_MS)

struct remote {
    struct session *session;
    int fd;
    struct wire_reader wire;
    struct block_reader blocks;

    /* Under the session's lock. */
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
    while (in_time && is_running(session) && session->remote->waiting)
        in_time = session_wait(session, deadline_ns);

    uint64_t number = 0;
    if (in_time && is_running(session)) {
        session->remote->waiting = true;
        wire_write_event(session->remote->fd, FRAME_COMMAND, number = ++session->remote->asked,
                         command);
    }
    /* The answer comes after the events that are queued, so a machine that sends is not silent. */
    uint64_t next_block = number ? session->remote->next_block : 0;
    while (in_time && is_running(session) && session->remote->answered != number) {
        in_time = session_wait(session, deadline_ns);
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
    session_notify(session);
    return rc;
}

static const struct session_source remote_source = {.command = command};

static void take_frame(struct remote *remote)
{
    struct session *session = remote->session;
    const struct frame *frame = &remote->wire.frame;
    const void *payload = remote->wire.payload.items;
    if (frame->kind == FRAME_DONE) {
        remote->answered = frame->position;
        error_format(&remote->answer, 0, "%s", (const char *)payload);
        session_notify(session);
    } else if (frame_holds_events(frame)) {
        process_count_block(session->profile->process, FRAME_HEADER_SIZE + frame->size);
        if (frame->position != remote->next_block ||
            !block_read(&remote->blocks, frame, payload, session_sink(session)))
            session_warn(session, true, "some blocks of events were missing or damaged");
        remote->next_block = frame->position + 1;
    }
}

static void destroy(struct remote *remote)
{
    session_release(remote->session);
    block_reader_deinit(&remote->blocks);
    array_deinit(&remote->wire.payload);
    free(remote);
}

bool remote_receive(struct remote *remote)
{
    struct session *session = remote->session;
    /* What has come by now is still read. */
    if (atomic_load(&session->daemon->stopping))
        shutdown(remote->fd, SHUT_RDWR);
    uint64_t end_ns = clock_now_ns() + TURN_NS;
    enum wire_status status;
    while ((status = wire_read(&remote->wire, remote->fd, FRAME_MAX_PAYLOAD)) == WIRE_FRAME) {
        session_lock(session);
        take_frame(remote);
        session_unlock(session);
        if (clock_now_ns() > end_ns)
            return true;
    }
    if (status == WIRE_WAITING)
        return true;
    session_lock(session);
    if (status == WIRE_DAMAGED)
        session_warn(session, true, "a block of events was damaged, or larger than %d MiB",
                     FRAME_MAX_PAYLOAD >> 20);
    session_finish(session);
    destroy(remote);
    return false;
}

int remote_open(struct daemon *daemon, int fd, struct reactor *reactor, const struct event *process,
                struct error *error, struct remote **out)
{
    struct remote *remote = calloc(1, sizeof *remote);
    struct session *session = remote ? session_create(daemon, process, geteuid()) : NULL;
    if (!session) {
        free(remote);
        return error_memory(error);
    }
    *remote = (struct remote){session, .fd = fd};
    session->source = &remote_source;
    session->reactor = reactor;
    session->remote = remote;
    int rc = sessions_add(session, process, error);
    if (rc == 0) {
        frame_write(
            fd, &(struct frame){FRAME_DONE, .position = session->id, .first_time = session->run_id},
            "");
        rc = session_begin(session) ? 0 : error_memory(error);
    }
    if (rc < 0) {
        destroy(remote);
        return rc;
    }
    session_unlock(session);
    *out = remote;
    return 0;
}
