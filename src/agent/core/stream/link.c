#include "agent/core/stream/link.h"

#include "agent/core/agent.h"
#include "agent/core/stream/lane_memory.h"
#include "agent/core/stream/patience.h"
#include "agent/core/stream/stalls.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/pidfd.h"
#include "common/program.h"
#include "common/strings.h"
#include "protocol/launch.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/*
 * A large socket buffer lets the program run on while the daemon is held up for a moment. If the
 * daemon lags for good, it is always full, and only delays each answer. So it halves each time that
 * it fills again within this time, and is large again once it has not.
 */
#define LAG_NS (250 * NS_PER_MS)
/*
 * A small buffer slows a program with several busy threads, so it is only for one that is watched.
 * The refills are counted in any case, so that the first request shrinks it in one step.
 */
#define WATCHED_NS (3 * NS_PER_S)

enum { SEND_BUFFER_BYTES = 2 << 20, MAX_HALVINGS = 4, HELLO_NAP_MS = 20 };

/* These two outlive a fork, so that the child can close its copy of the parent's socket. */
static int socket_fd = -1;
static uint64_t socket_cookie;
static struct address found; /* by an agent that was loaded by hand */

static PER_IMAGE struct shared_control *control;
static PER_IMAGE _Atomic bool daemon_gone;
static PER_IMAGE bool has_said_hello, has_rejoined;
static PER_IMAGE uint64_t daemon_pid;
static PER_IMAGE bool is_buffer_fixed;
static PER_IMAGE _Atomic unsigned refills, halvings;
static PER_IMAGE _Atomic uint64_t last_full_ns;

/* The program may have closed the descriptor and opened something else under its number. */
static bool is_ours(int fd, uint64_t cookie)
{
    return cookie && io_cookie(fd) == cookie;
}

static void close_socket(void)
{
    if (is_ours(socket_fd, socket_cookie))
        close(socket_fd);
    socket_cookie = 0;
}

/* For an agent that was loaded by hand: finds the daemon as the client would. */
static int connect_unaided(struct error *error)
{
    const char *chosen = getenv("TAPLINE_CONNECT");
    struct address given;
    int rc = chosen && *chosen ? address_parse(chosen, error, &given) : 0;
    if (rc < 0)
        return rc;
    const struct address *upstream = chosen && *chosen ? &given : NULL;
    if (upstream && !address_is_tcp(upstream)) {
        found = given;
        int fd = address_connect(&found, 0);
        return fd < 0 ? error_system(error, "cannot reach the daemon at %s", given.text) : fd;
    }
    rc = upstream ? address_forwarder(upstream, error, &found)
                  : address_runtime("agent.sock", error, &found);
    if (rc < 0)
        return rc;
    char daemon[PATH_MAX];
    if (!program_beside(agent_path(), "../../bin/taplined", daemon))
        snprintf(daemon, sizeof daemon, "taplined");
    return launch_connect(&found, daemon, upstream, (int)agent_settings.max_stall_ms, error);
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

/* Starts no daemon. Anyone may have made the socket's folder anew, if that is in /tmp. */
static int connect_again(enum link_occasion occasion)
{
    static struct address address = {.local.sun_family = AF_UNIX, .size = sizeof address.local};
    string_copy(address.local.sun_path, ADDRESS_MAX_PATH, link_socket_path());
    int fd = address_connect(&address, 0);
    if (fd < 0)
        return fd;
    struct ucred peer = peer_of(fd);
    /* In a new namespace of users, the first daemon seems to be another user's. */
    bool may_be_first =
        occasion != LINK_RESUME && (!peer.pid || (uint64_t)peer.pid == agent_settings.daemon_pid);
    if (peer.uid == agent_settings.daemon_uid || may_be_first)
        return fd;
    close(fd);
    return -ECONNREFUSED;
}

pid_t link_find_daemon(void)
{
    int fd = connect_again(LINK_RESUME);
    pid_t daemon = fd < 0 ? -1 : peer_of(fd).pid;
    io_close(&fd);
    return daemon;
}

static bool is_unaided(enum link_occasion occasion)
{
    return occasion == LINK_START && !agent_settings.socket[0];
}

static int connect_by_path(enum link_occasion occasion, struct error *error)
{
    if (!is_unaided(occasion)) {
        int fd = connect_again(occasion);
        if (fd < 0)
            error_format(error, -fd, "cannot reach the daemon");
        return fd;
    }
    int fd = connect_unaided(error);
    if (fd >= 0) {
        struct ucred peer = peer_of(fd);
        agent_settings.daemon_pid = (uint64_t)peer.pid;
        agent_settings.daemon_uid = peer.uid;
    }
    return fd;
}

const char *link_socket_path(void)
{
    return agent_settings.socket[0] ? agent_settings.socket : found.local.sun_path;
}

uint64_t link_daemon_pid(void)
{
    return daemon_pid;
}

static int say_hello(struct frame *frame, const void *payload, const int fds[3],
                     enum link_occasion occasion, struct error *error)
{
    int hello_socket = (int)agent_settings.hello_fd;
    if (is_ours(hello_socket, agent_settings.hello_cookie)) {
        struct pollfd room = {.fd = hello_socket, .events = POLLOUT};
        struct patience patience = {0};
        int rc;
        while ((rc = frame_send(hello_socket, frame, payload, fds, 3)) == -EAGAIN) {
            if (!patience_lasts(&patience, control)) {
                patience_note_missed();
                return error_set(error, -ETIMEDOUT, "the daemon is not reading");
            }
            /* Others may take the room first, but the daemon has read something. */
            uint64_t since_ns = clock_now_ns();
            if (poll(&room, 1, HELLO_NAP_MS) > 0)
                patience = (struct patience){0};
            stalls_count(control, since_ns);
        }
        /* In another pid namespace the hello socket's maker has no pid, and the daemon's means
         * another. */
        daemon_pid = peer_of(hello_socket).pid ? agent_settings.daemon_pid : 0;
        if (rc == 0)
            return 0;
    }
    int fd = connect_by_path(occasion, error);
    daemon_pid = fd < 0 ? 0 : (uint64_t)peer_of(fd).pid;
    if (fd < 0)
        return fd;
    /* This may be a later daemon than the one whose version was checked. */
    if (agent_settings.run || occasion == LINK_RESUME) {
        has_rejoined = true;
        frame->kind = FRAME_REJOIN;
        frame->position = FRAME_VERSION_KEY;
    }
    int rc = frame_send(fd, frame, payload, fds, 3);
    if (rc < 0)
        error_format(error, -rc, "cannot say hello");
    close(fd);
    return rc;
}

/* Threads may race here. The worst outcome is the wrong size until the next change. */
static void size_buffer(unsigned times_halved)
{
    if (is_buffer_fixed)
        return;
    atomic_store(&halvings, times_halved);
    setsockopt(socket_fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES >> times_halved},
               sizeof(int));
}

/* After a hello has failed with `rc`. */
static bool may_wait_for_daemon(enum link_occasion occasion, int rc)
{
    /* There, the user is told of the failure. */
    if (is_unaided(occasion) || (occasion == LINK_START && agent_settings.attached))
        return false;
    return occasion == LINK_RESUME || rc == -ENOENT || rc == -ECONNREFUSED || rc == -EPIPE;
}

int link_open(const void *hello, size_t size, uint32_t mode, enum link_occasion occasion,
              struct error *error, struct shared_control **out)
{
    close_socket();

    /* Messages, not a byte stream: threads then need no lock, and no block is ever half sent. */
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_system(error, "cannot make a socket");
    int fds[] = {pair[1], lane_memory_create(&control), pidfd_for(getpid(), 0)};
    int rc = fds[1] < 0 || fds[2] < 0 ? error_system(error, "cannot make the shared buffers") : 0;
    if (rc == 0) {
        atomic_store(&control->mode, mode);
        /* Without the vDSO, each hook would make a system call for the time. */
        control->presence = getauxval(AT_SYSINFO_EHDR) ? PRESENCE_UNCLAIMED : PRESENCE_FINAL;
        control->start_ns = clock_now_ns();
        control->start_tick = shared_tick(control, mode);
        struct frame frame = {.kind = FRAME_HELLO, .size = (uint32_t)size};
        rc = say_hello(&frame, hello, fds, occasion, error);
        has_said_hello = rc == 0;
        if (rc < 0 && may_wait_for_daemon(occasion, rc) && shared_mark_gone(control))
            rc = 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        io_close(&fds[i]);
    if (rc < 0) {
        close(pair[0]);
        return rc;
    }
    socket_fd = io_move_high(pair[0]);
    socket_cookie = io_cookie(socket_fd);
    is_buffer_fixed = settings_debug("small-buffer");
    size_buffer(0);
    *out = control;
    return 0;
}

bool link_is_heard(void)
{
    return is_ours(socket_fd, socket_cookie) && !io_readable(socket_fd, 0);
}

bool link_has_said_hello(void)
{
    return has_said_hello;
}

bool link_was_refused(void)
{
    return has_rejoined && !atomic_load(&control->heartbeat);
}

static void note_hang_up(void)
{
    atomic_store(&daemon_gone, true);
    if (!shared_mark_gone(control))
        atomic_store(&control->mode, 0);
}

void link_check(void)
{
    if (is_ours(socket_fd, socket_cookie) && io_readable(socket_fd, 0))
        note_hang_up();
}

void link_close(void)
{
    close_socket();
    lane_memory_destroy();
}

static bool is_taken(const struct shared_lane *lane)
{
    return lane && atomic_load(&lane->taken) == atomic_load(&lane->end);
}

bool link_refuses(const struct shared_lane *lane)
{
    return lane && !is_taken(lane) && (patience_has_ended(control) || stalls_just_refused());
}

static void fit_buffer(uint64_t now_ns)
{
    uint64_t asked_ns = atomic_load(&control->asked_ns);
    bool is_watched = asked_ns && now_ns - control->start_ns <= asked_ns + WATCHED_NS;
    unsigned wanted = is_watched ? MIN(atomic_load(&refills), MAX_HALVINGS) : 0;
    if (wanted != atomic_load(&halvings))
        size_buffer(wanted);
}

static void note_full(uint64_t now_ns)
{
    if (now_ns < atomic_exchange(&last_full_ns, now_ns) + LAG_NS &&
        atomic_load(&refills) < MAX_HALVINGS)
        atomic_fetch_add(&refills, 1);
    fit_buffer(now_ns);
}

static void note_sent(void)
{
    if (!atomic_load(&refills) && !atomic_load(&halvings))
        return;
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= atomic_load(&last_full_ns) + LAG_NS)
        atomic_store(&refills, 0);
    fit_buffer(now_ns);
}

/* Without a socket, the daemon takes the block from the shared memory. */
static void offer(const struct shared_lane *lane)
{
    uint32_t takes = atomic_load(&control->handover.takes);
    if (is_taken(lane))
        return;
    handover_signal(&control->handover.offers);
    handover_await(&control->handover.takes, takes, NS_PER_MS);
}

bool link_send(const struct frame *frame, const void *payload, int fd,
               const struct shared_lane *lane)
{
    struct patience patience = {0};
    for (uint64_t since_ns = 0; !is_taken(lane);) {
        if (atomic_load(&daemon_gone) || patience_has_ended(control))
            return false;

        int rc = is_ours(socket_fd, socket_cookie)
                     ? frame_send(socket_fd, frame, payload, &fd, fd >= 0)
                     : -EBADF;
        if (rc == 0) {
            note_sent();
            return true;
        }
        if (rc == -EPIPE || rc == -ECONNRESET)
            note_hang_up();
        if ((rc != -EAGAIN && !lane) || !patience_lasts(&patience, control))
            return false;
        if (lane && !stalls_allow(control, payload, frame->size))
            return false;
        if (!since_ns) {
            since_ns = clock_now_ns();
            if (rc == -EAGAIN)
                note_full(since_ns);
        }
        if (rc == -EAGAIN)
            poll(&(struct pollfd){.fd = socket_fd, .events = POLLOUT}, 1, 1);
        else
            offer(lane);
        since_ns = stalls_count(control, since_ns);
    }
    return true;
}
