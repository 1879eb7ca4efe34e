#include "daemon/sources/upstream.h"

#include "common/clock.h"
#include "common/io.h"
#include "daemon/sessions/runs.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sources/collector.h"
#include "daemon/sources/wire.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_S = 30, IDLE_S = 10, NAP_MS = 10, ROOM_TO_THIN_BYTES = 16 << 20 };

/* An agent asks for its next session only when its program has an event. */
#define RESUME_PATIENCE_NS (3600 * NS_PER_S)

struct upstream {
    struct session *session;
    int fd;
    struct reactor *commands;
    struct wire_reader reader;
    uint64_t closed_ns; /* when the reader found the connection closed, or 0 */
    /* Under the session's lock. */
    bool broken;
    struct array queue; /* bytes, of which the first `sent` have gone */
    size_t sent;
    size_t allowed_backlog;
    uint64_t thinned_bytes; /* when that was last raised */
};

static int greet(struct upstream *upstream, const struct event *process, struct error *error)
{
    struct session *session = upstream->session;
    const char *address = session->daemon->options.upstream.text;
    errno = -upstream->fd;
    if (upstream->fd < 0)
        return error_system(error, "cannot reach the daemon at %s", address);
    io_set_timeout(upstream->fd, SO_SNDTIMEO, PATIENCE_S * 1000);
    wire_write_text(upstream->fd, FRAME_FORWARD, 0, session->daemon->token);
    wire_write_event(upstream->fd, FRAME_HELLO, 0, process);

    enum wire_status status = WIRE_WAITING;
    while (status == WIRE_WAITING && io_readable(upstream->fd, ADDRESS_PATIENCE_S * 1000))
        status = wire_read(&upstream->reader, upstream->fd, sizeof error->message);
    const struct frame *frame = &upstream->reader.frame;
    if (status != WIRE_FRAME || frame->kind != FRAME_DONE)
        return error_set(error, -EPROTO,
                         "the daemon at %s did not answer, or is of another version", address);
    if (frame->size)
        return error_set(error, -EPERM, "the daemon at %s refused: %.500s", address,
                         (char *)upstream->reader.payload.items);
    session->id = frame->position;
    session->run_id = frame->first_time;
    return 0;
}

/* Clients are told while we wait for the daemon upstream, and the pool gets on with other work. */
static void begin_wait(struct daemon *daemon)
{
    daemon->upstream_waits++;
    workers_begin_wait();
}

static void end_wait(struct daemon *daemon)
{
    workers_end_wait();
    daemon->upstream_waits--;
}

static const struct session_relay relay;

/* Connects, and gives the session its upstream and the id that it has there. */
static int number_session(struct session *session, const struct event *process, struct error *error)
{
    struct daemon *daemon = session->daemon;
    uint64_t start_ns = clock_now_ns();
    if (start_ns < atomic_load(&daemon->upstream_retry_ns))
        return error_set(error, -ETIMEDOUT, "the daemon at %s does not answer",
                         daemon->options.upstream.text);
    if (!(session->upstream = malloc(sizeof *session->upstream)))
        return error_memory(error);
    session->relay = &relay;
    begin_wait(daemon);
    *session->upstream =
        (struct upstream){session, .fd = address_connect(&daemon->options.upstream, -1)};
    int rc = greet(session->upstream, process, error);
    end_wait(daemon);
    if (rc == 0 && process->field[PROCESS_FLAGS] & PROCESS_RESUMED && daemon->awaited_agents > 0)
        daemon->awaited_agents--;
    /* Or each process that has begun meanwhile would wait as long again. */
    uint64_t now_ns = clock_now_ns();
    if (rc < 0 && now_ns - start_ns > ADDRESS_PATIENCE_S * NS_PER_S / 2)
        atomic_store(&daemon->upstream_retry_ns, now_ns + ADDRESS_PATIENCE_S * NS_PER_S);
    return rc;
}

static void destroy(struct upstream *upstream)
{
    io_close(&upstream->fd);
    array_deinit(&upstream->queue);
    array_deinit(&upstream->reader.payload);
    free(upstream);
}

static void note_result(struct upstream *upstream, int rc)
{
    if (rc == 0)
        return;
    upstream->broken = true;
    shutdown(upstream->fd, SHUT_RDWR);
    if (upstream->session->run)
        upstream->session->run->has_lost_upstream = true;
    run_note_trouble(upstream->session->run, "the connection to the daemon at %s was lost",
                     upstream->session->daemon->options.upstream.text);
}

static size_t backlog(const struct upstream *upstream)
{
    return upstream->broken ? 0 : upstream->queue.count - upstream->sent;
}

/* Does not wait. Returns whether anything went. */
static bool send_some(struct upstream *upstream)
{
    if (!backlog(upstream))
        return false;
    ssize_t size = send(upstream->fd, ARRAY_AT(&upstream->queue, char, upstream->sent),
                        backlog(upstream), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0) {
        note_result(upstream, errno == EAGAIN || errno == EINTR ? 0 : -errno);
        return false;
    }
    upstream->sent += (size_t)size;
    if (upstream->sent >= backlog(upstream)) {
        array_remove(&upstream->queue, 1, 0, upstream->sent);
        upstream->sent = 0;
    }
    return true;
}

/*
 * For an agent that keeps to --max-stall-share. A link that moves is no silent daemon, so the agent
 * waits, and begins to sample. What it had written by then is queued, or it would have to drop
 * events.
 */
static void spare_agent(struct upstream *upstream, bool link_moves)
{
    const struct session *session = upstream->session;
    if (!session->collector || !(session->process[PROCESS_FLAGS] & PROCESS_LIMITS_STALLS))
        return;
    struct shared_control *control = session->collector->lanes.control;
    if (link_moves)
        atomic_store(&control->heartbeat, ++session->collector->lanes.beats);
    uint64_t thinned_bytes = atomic_load(&control->thinned_bytes);
    /* Each step is at least this large, which bounds the queue whatever the agent says. */
    if (thinned_bytes / 4 > upstream->thinned_bytes) {
        upstream->thinned_bytes = thinned_bytes;
        upstream->allowed_backlog = backlog(upstream) + ROOM_TO_THIN_BYTES;
    }
}

static void send_excess(struct upstream *upstream)
{
    send_some(upstream);
    if (backlog(upstream) <= upstream->allowed_backlog)
        return;
    begin_wait(upstream->session->daemon);
    for (uint64_t moved_ns = clock_now_ns(); backlog(upstream) > upstream->allowed_backlog;) {
        poll(&(struct pollfd){upstream->fd, POLLOUT, 0}, 1, NAP_MS);
        moved_ns = send_some(upstream) ? clock_now_ns() : moved_ns;
        uint64_t still_ns = clock_now_ns() - moved_ns;
        spare_agent(upstream, still_ns < NS_PER_S);
        note_result(upstream, still_ns > PATIENCE_S * NS_PER_S ? -ETIMEDOUT : 0);
    }
    end_wait(upstream->session->daemon);
}

static void write_frame(struct upstream *upstream, const struct frame *frame, const void *payload)
{
    if (upstream->broken)
        return;
    uint8_t header[FRAME_HEADER_SIZE];
    frame_put_header(frame, payload, header);
    bool fits = array_append(&upstream->queue, 1, header, sizeof header) &&
                array_append(&upstream->queue, 1, payload, frame->size);
    note_result(upstream, fits ? 0 : -ENOMEM);
    send_excess(upstream);
}

static void send_backlog(struct session *session, void *state, bool asked)
{
    (void)state, (void)asked;
    if (session->upstream)
        send_some(session->upstream);
}

const struct feature upstream_feature = {.tick = send_backlog};

static void obey(struct upstream *upstream, const struct frame *frame, const uint8_t *payload)
{
    struct session *session = upstream->session;
    struct event command;
    struct error error = {""};
    session_lock(session);
    if (session_obey(session, wire_read_event(payload, frame->size, &command) ? &command : NULL,
                     &error) == 0)
        error.message[0] = '\0';
    session_settle(session);
    if (session->phase == SESSION_RUNNING && !upstream->broken) {
        session_flush(session);
        struct frame done = {FRAME_DONE, .position = frame->position,
                             .size = (uint32_t)strlen(error.message)};
        write_frame(upstream, &done, error.message);
    }
    session_unlock(session);
}

/* One session asks for all. The first try waits, since a daemon that is stopping still listens. */
static bool is_back(struct upstream *upstream)
{
    struct daemon *daemon = upstream->session->daemon;
    uint64_t now_ns = clock_now_ns();
    upstream->closed_ns = upstream->closed_ns ? upstream->closed_ns : now_ns;
    uint64_t due_ns = daemon->upstream_probe_ns;
    if (now_ns >= MAX(due_ns, upstream->closed_ns + NS_PER_S) &&
        atomic_compare_exchange_strong(&daemon->upstream_probe_ns, &due_ns, UINT64_MAX)) {
        workers_begin_wait();
        int fd = address_connect(&daemon->options.upstream, 1000);
        workers_end_wait();
        if (fd >= 0)
            daemon->upstream_seen_ns = now_ns;
        io_close(&fd);
        daemon->upstream_probe_ns = clock_now_ns() + NS_PER_S / 2;
    }
    return daemon->upstream_seen_ns > upstream->closed_ns;
}

/* With the session's lock. A recording would get a gap, so its sessions stay with the forwarder. */
static bool can_resume(const struct session *session)
{
    return session->phase == SESSION_RUNNING && session->collector &&
           !run_recording(session->run) &&
           atomic_load(&session->collector->lanes.control->presence) != PRESENCE_FINAL;
}

/* A stream cannot be taken up in its middle, so the agent has to begin another session. */
static void await_return(struct upstream *upstream, struct interest *next)
{
    struct session *session = upstream->session;
    bool has_returned = is_back(upstream);
    session_lock(session);
    if (session->phase == SESSION_RUNNING)
        note_result(upstream, -EPIPE);
    if (can_resume(session) && !has_returned) {
        next->deadline_ns = clock_now_ns() + NS_PER_S / 2;
        session_unlock(session);
        return;
    }
    if (can_resume(session)) {
        session->daemon->awaits_agents_ns = clock_now_ns() + RESUME_PATIENCE_NS;
        session->daemon->awaited_agents++;
        session->collector->is_dismissed = true;
        session_wake(session);
    }
    reactor_end(upstream->commands);
    session_unlock(session);
    session_release(session);
}

static void take_command(void *context, struct interest *next)
{
    struct upstream *upstream = context;
    if (upstream->closed_ns) {
        await_return(upstream, next);
        return;
    }
    struct wire_reader *reader = &upstream->reader;
    enum wire_status status = wire_read(reader, upstream->fd, FRAME_MAX_PAYLOAD);
    if (status == WIRE_FRAME && reader->frame.kind == FRAME_COMMAND)
        obey(upstream, &reader->frame, reader->payload.items);
    if (status == WIRE_FRAME || status == WIRE_WAITING)
        next->fds[0] = upstream->fd;
    else
        await_return(upstream, next);
}

void upstream_start(struct upstream *upstream)
{
    upstream->commands =
        reactor_create(upstream->session->daemon, RANK_REQUEST, take_command, upstream);
    if (!upstream->commands) {
        note_result(upstream, -ENOMEM);
        return;
    }
    session_retain(upstream->session);
    reactor_wake(upstream->commands);
}

static void finish(struct upstream *upstream)
{
    struct session *session = upstream->session;
    upstream->allowed_backlog = 0;
    upstream->thinned_bytes = UINT64_MAX;
    send_excess(upstream);
    shutdown(upstream->fd, SHUT_WR);
    /* The other end closes once it has finished the session. */
    session_unlock(session);
    begin_wait(session->daemon);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){upstream->fd, POLLRDHUP, 0}, 1, PATIENCE_S * 1000));
    end_wait(session->daemon);
    session_lock(session);
    shutdown(upstream->fd, SHUT_RDWR);
}

static const struct session_relay relay = {write_frame, finish, destroy};

static bool has_finished(const struct session *session, const void *unused)
{
    (void)unused;
    return session->listing.summary;
}

/* A forwarder keeps sessions only for the summaries of runs, and leaves when it has no work. */
static void tidy(struct daemon *daemon)
{
    if (!daemon->options.upstream.size)
        return;
    bool has_runs = runs_count(daemon) || atomic_load(&daemon->connections);
    struct array finished =
        has_runs ? (struct array){0} : sessions_select(daemon, 0, has_finished, NULL);
    ARRAY_EACH (&finished, struct session *, entry)
        sessions_remove(*entry);
    sessions_release(&finished);
    sessions_evict(daemon, (struct allowance){SESSIONS_MAX_RUNNING, UINT64_MAX});
    daemon->idle_seconds =
        has_runs || sessions_count(daemon).running ? 0 : daemon->idle_seconds + 1;
    bool awaits_agents = daemon->awaited_agents > 0 && clock_now_ns() < daemon->awaits_agents_ns;
    if (daemon->idle_seconds > IDLE_S && !awaits_agents)
        daemon_stop(daemon);
}

static int start(struct daemon *daemon, struct error *error)
{
    (void)error;
    if (daemon->options.upstream.size)
        daemon->number_session = number_session;
    return 0;
}

const struct service forwarder_service = {start, .each_second = tidy};
