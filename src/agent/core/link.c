#include "agent/core/link.h"

#include "agent/core/agent.h"
#include "agent/core/patience.h"
#include "agent/core/stalls.h"
#include "common/array.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/pidfd.h"
#include "common/program.h"
#include "protocol/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SEND_BUFFER_BYTES = 2 << 20, DOOR_NAP_MS = 20 };

/* These two outlive a fork, so that the child can close its copy of the parent's socket. */
static int socket_fd = -1;
static uint64_t socket_cookie;

static PER_IMAGE struct shared_control *control;
/* A hook may read a closed session's mode at any time, so its page stays, and serves the next. */
static void *retired_control;
static PER_IMAGE struct array lanes; /* of void * */
static PER_IMAGE uint32_t lane_limit;
/* The first page of the next lane. Growing it maps that lane with no need for the descriptor. */
static PER_IMAGE char *next_lane;
static PER_IMAGE _Atomic bool daemon_gone;
static PER_IMAGE uint64_t daemon_pid;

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

static int create_memory(void)
{
    /* Growing a file past the limit would kill the program with SIGXFSZ. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    rlim_t fitting = limit.rlim_cur / SHARED_LANE_SIZE;
    if (fitting < 3) {
        errno = EFBIG;
        return -1;
    }
    lane_limit = fitting > SHARED_MAX_LANES ? SHARED_MAX_LANES : (uint32_t)fitting - 1;

    int fd = memfd_create("tapline", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t mapped = SHARED_CONTROL_SIZE + PAGE_BYTES;
    char *memory = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)(mapped + (size_t)lane_limit * SHARED_LANE_SIZE)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        io_close(&fd);
        return -1;
    }
    /* The control page alone is inherited: a child reads the mode before it knows that it is one.
     */
    control = (struct shared_control *)memory;
    next_lane = memory + SHARED_CONTROL_SIZE;
    madvise(next_lane, PAGE_BYTES, MADV_DONTFORK);
    if (retired_control && mremap(control, SHARED_CONTROL_SIZE, SHARED_CONTROL_SIZE,
                                  MREMAP_MAYMOVE | MREMAP_FIXED, retired_control) != MAP_FAILED)
        control = retired_control;
    retired_control = NULL;
    return fd;
}

struct shared_lane *link_add_lane(uint32_t *number)
{
    *number = atomic_load(&control->lane_count);
    if (*number >= lane_limit)
        return NULL;
    char *lane = mremap(next_lane, PAGE_BYTES, SHARED_LANE_SIZE + PAGE_BYTES, MREMAP_MAYMOVE);
    if (lane == MAP_FAILED)
        return NULL;
    next_lane = lane + SHARED_LANE_SIZE;
    if (agent_settings.attached)
        array_append(&lanes, sizeof lane, &lane, 1);
    atomic_store(&control->lane_count, *number + 1);
    return (struct shared_lane *)lane;
}

/* For an agent that was loaded by hand: finds the daemon as the client would. */
static int connect_unaided(struct error *error)
{
    const char *chosen = getenv("TAPLINE_CONNECT");
    struct address given;
    struct address local;
    int rc = chosen && *chosen ? address_parse(chosen, error, &given) : 0;
    if (rc < 0)
        return rc;
    const struct address *upstream = chosen && *chosen ? &given : NULL;
    if (upstream && !address_is_tcp(upstream)) {
        int fd = address_connect(upstream, 0);
        return fd < 0 ? error_system(error, "cannot reach the daemon at %s", given.text) : fd;
    }
    rc = upstream ? address_forwarder(upstream, error, &local)
                  : address_runtime("agent.sock", error, &local);
    if (rc < 0)
        return rc;
    char daemon[PATH_MAX];
    if (!program_beside(agent_path(), "../../bin/taplined", daemon))
        snprintf(daemon, sizeof daemon, "taplined");
    return launch_connect(&local, daemon, upstream, (int)agent_settings.max_stall_ms, error);
}

static int connect_by_path(struct error *error)
{
    if (!agent_settings.socket[0])
        return connect_unaided(error);
    struct address address;
    int rc = address_parse(agent_settings.socket, error, &address);
    int fd = rc < 0 ? rc : address_connect(&address, 0);
    return fd < 0 ? error_system(error, "cannot reach the daemon") : fd;
}

static uint64_t peer_of(int fd)
{
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return (uint64_t)peer.pid;
}

uint64_t link_daemon_pid(void)
{
    return daemon_pid;
}

static int say_hello(const struct frame *frame, const void *payload, const int fds[3],
                     struct error *error)
{
    int door = (int)agent_settings.door_fd;
    if (is_ours(door, agent_settings.door_cookie)) {
        struct pollfd room = {.fd = door, .events = POLLOUT};
        struct patience patience = {0};
        int rc;
        while ((rc = frame_send(door, frame, payload, fds, 3)) == -EAGAIN) {
            if (!patience_lasts(&patience, control)) {
                patience_note_missed();
                return error_set(error, -ETIMEDOUT, "the daemon is not reading");
            }
            /* Others may take the room first, but the daemon has read something. */
            uint64_t since_ns = clock_now_ns();
            if (poll(&room, 1, DOOR_NAP_MS) > 0)
                patience = (struct patience){0};
            stalls_count(control, since_ns);
        }
        /* In another pid namespace the door's maker has no pid, and the daemon's means another. */
        daemon_pid = peer_of(door) ? agent_settings.daemon_pid : 0;
        if (rc == 0)
            return 0;
    }
    int fd = connect_by_path(error);
    if (fd < 0)
        return fd;
    daemon_pid = peer_of(fd);
    int rc =
        frame_send(fd, frame, payload, fds, 3) < 0 ? error_system(error, "cannot say hello") : 0;
    close(fd);
    return rc;
}

int link_open(const void *hello, size_t size, uint32_t mode, struct error *error,
              struct shared_control **out)
{
    close_socket();

    /* Messages, not a byte stream: threads then need no lock, and no block is ever half sent. */
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_system(error, "cannot make a socket");
    int fds[] = {pair[1], create_memory(), pidfd_for(getpid(), 0)};
    int rc = fds[1] < 0 || fds[2] < 0 ? error_system(error, "cannot make the shared buffers") : 0;
    if (rc == 0) {
        atomic_store(&control->mode, mode);
        control->start_ns = clock_now_ns();
        control->start_tick = shared_tick(control, mode);
        struct frame frame = {.kind = FRAME_HELLO, .size = (uint32_t)size};
        rc = say_hello(&frame, hello, fds, error);
    }
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        io_close(&fds[i]);
    if (rc < 0) {
        close(pair[0]);
        return rc;
    }
    socket_fd = io_move_high(pair[0]);
    socket_cookie = io_cookie(socket_fd);
    if (!settings_debug("small-buffer"))
        setsockopt(socket_fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    *out = control;
    return 0;
}

bool link_is_heard(void)
{
    return is_ours(socket_fd, socket_cookie) && !io_readable(socket_fd, 0);
}

void link_close(void)
{
    close_socket();
    if (!control)
        return;
    ARRAY_EACH (&lanes, void *, lane)
        munmap(*lane, SHARED_LANE_SIZE);
    munmap(next_lane, PAGE_BYTES);
    retired_control = mmap(control, SHARED_CONTROL_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == control
                          ? control
                          : NULL;
}

static bool is_taken(const struct shared_lane *lane)
{
    return lane && atomic_load(&lane->taken) == atomic_load(&lane->end);
}

bool link_send(const struct frame *frame, const void *payload, int fd,
               const struct shared_lane *lane)
{
    struct patience patience = {0};
    for (uint64_t since_ns = 0; !is_taken(lane);) {
        if (atomic_load(&daemon_gone) || patience_has_ended(control) ||
            (lane && stalls_just_refused()))
            return false;

        int rc = is_ours(socket_fd, socket_cookie)
                     ? frame_send(socket_fd, frame, payload, &fd, fd >= 0)
                     : -EBADF;
        if (rc == 0)
            return true;
        if (rc == -EPIPE || rc == -ECONNRESET) {
            atomic_store(&daemon_gone, true);
            atomic_store(&control->mode, 0);
        }
        if ((rc != -EAGAIN && !lane) || !patience_lasts(&patience, control))
            return false;
        if (lane && !stalls_allow(control, payload, frame->size))
            return false;
        since_ns = since_ns ? since_ns : clock_now_ns();
        struct pollfd room = {.fd = socket_fd, .events = POLLOUT};
        poll(&room, rc == -EAGAIN, 1);
        since_ns = stalls_count(control, since_ns);
    }
    return true;
}
