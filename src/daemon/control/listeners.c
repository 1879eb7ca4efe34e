/*
 * Binds the daemon's sockets, and so makes sure that there is only one daemon for them. Their
 * folder goes at logout, so they are bound again when it is back.
 */
#include "common/hash.h"
#include "common/io.h"
#include "daemon/control/parts.h"
#include "daemon/control/sockets.h"
#include "daemon/control/token.h"
#include "daemon/sessions/runs.h"
#include "daemon/sessions/sessions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PREDECESSOR_PATIENCE_MS = 2500, PREDECESSOR_POLL_MS = 10 };

struct listener {
    struct address address;
    mode_t mode;
    int fd;
    struct stat file; /* as it was bound */
};

static bool is_served(const struct address *address)
{
    int fd = address_connect(address, 0);
    bool answers = fd >= 0 || fd == -ETIMEDOUT;
    io_close(&fd);
    return answers;
}

static int remove_stale(const struct address *address, struct error *error)
{
    if (is_served(address))
        return error_set(error, -EADDRINUSE,
                         "a daemon already listens on %s; stop it with 'tapline shutdown'",
                         address->text);
    struct stat file;
    if (lstat(address->local.sun_path, &file) == 0 && S_ISSOCK(file.st_mode))
        unlink(address->local.sun_path);
    return 0;
}

/* Replaces the listener's socket, if it has one. */
static int bind_anew(struct daemon *daemon, struct listener *listener, struct error *error)
{
    const struct address *address = &listener->address;
    int rc = address_is_tcp(address) ? token_prepare(daemon, error) : remove_stale(address, error);
    if (rc < 0)
        return rc;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    bool bound =
        fd >= 0 && bind(fd, &address->any, address->size) == 0 &&
        (address_is_tcp(address) || (chmod(address->local.sun_path, listener->mode) == 0 &&
                                     lstat(address->local.sun_path, &listener->file) == 0));
    if (!bound || listen(fd, SOMAXCONN) < 0) {
        rc = error_system(error, "cannot listen on %s", address->text);
        io_close(&fd);
        return rc;
    }
    if (sockets_add_listener(daemon, fd) < 0)
        return error_memory(error);
    sockets_remove_listener(daemon, listener->fd);
    listener->fd = fd;
    return 0;
}

static int listen_on(struct daemon *daemon, const struct address *address, mode_t mode,
                     struct error *error)
{
    struct listener listener = {*address, mode, .fd = -1};
    int rc = bind_anew(daemon, &listener, error);
    if (rc == 0 && !(array_append(&daemon->listeners, sizeof listener, &listener, 1) &&
                     array_append(&daemon->addresses, sizeof *address, address, 1)))
        return error_memory(error);
    return rc;
}

static int listen_on_all(struct daemon *daemon, struct error *error)
{
    struct address address;
    if (daemon->options.upstream.size) {
        int rc = address_forwarder(&daemon->options.upstream, error, &address);
        return rc < 0 ? rc : listen_on(daemon, &address, 0700, error);
    }
    static const char *const names[] = {"control.sock", "agent.sock"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(names); i++) {
        rc = address_runtime(names[i], error, &address);
        rc = rc < 0 ? rc : listen_on(daemon, &address, 0700, error);
    }
    /* Credentials decide who gets in, but allowed users have to reach the socket first. */
    mode_t mode = daemon->options.allowed_users.count ? 0777 : 0700;
    ARRAY_EACH (&daemon->options.listen, const struct address, extra)
        rc = rc < 0 ? rc : listen_on(daemon, extra, mode, error);
    return rc;
}

/* The socket holds on to its inode, so no other file can have that number. */
static bool has_own_file(const struct listener *listener)
{
    struct stat file;
    return !address_is_tcp(&listener->address) &&
           lstat(listener->address.local.sun_path, &file) == 0 &&
           file.st_dev == listener->file.st_dev && file.st_ino == listener->file.st_ino;
}

static void stop(struct daemon *daemon)
{
    ARRAY_EACH (&daemon->listeners, const struct listener, listener) {
        if (has_own_file(listener))
            unlink(listener->address.local.sun_path);
    }
}

/* Keeps two daemons from taking each other's sockets for stale ones. Returns a descriptor. */
static int lock_folder(int flags, struct error *error)
{
    struct address lock;
    int rc = address_runtime("lock", error, &lock);
    if (rc < 0)
        return rc;
    int fd = open(lock.local.sun_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | flags)) == 0)
        return fd;
    rc = error_system(error, "cannot lock %s", lock.local.sun_path);
    io_close(&fd);
    return rc;
}

/*
 * Each daemon holds a name in the abstract namespace, which outlasts the folder. If that is taken,
 * an earlier one is about to bind its sockets again, and its running sessions are worth the wait.
 */
static void await_predecessor(struct daemon *daemon)
{
    struct address first;
    struct error error;
    if ((daemon->options.upstream.size
             ? address_forwarder(&daemon->options.upstream, &error, &first)
             : address_runtime("control.sock", &error, &first)) < 0)
        return;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "tapline-%u-%016" PRIx64, geteuid(),
             hash_text(first.text, 0));
    int held = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int waited_ms = 0; waited_ms < PREDECESSOR_PATIENCE_MS; waited_ms += PREDECESSOR_POLL_MS) {
        if (bind(held, (struct sockaddr *)&name, sizeof name) == 0 || errno != EADDRINUSE)
            return;
        if (is_served(&first))
            break;
        poll(NULL, 0, PREDECESSOR_POLL_MS);
    }
    io_close(&held);
}

static int start(struct daemon *daemon, struct error *error)
{
    await_predecessor(daemon);
    int lock = lock_folder(0, error);
    int rc = lock < 0 ? lock : listen_on_all(daemon, error);
    if (rc < 0)
        stop(daemon);
    io_close(&lock);
    return rc;
}

/* The next command starts another, which finds the stored sessions. */
static bool leave_if_idle(struct daemon *daemon)
{
    bool leaves = daemon->options.is_detached && !runs_count(daemon) &&
                  !sessions_count(daemon).running && !daemon->connections;
    if (leaves)
        daemon_stop(daemon);
    return leaves;
}

static void regain_files(struct daemon *daemon)
{
    struct error error;
    ARRAY_EACH (&daemon->listeners, struct listener, listener) {
        if (address_is_tcp(&listener->address) || has_own_file(listener))
            continue;
        if (leave_if_idle(daemon))
            return;
        int lock = lock_folder(LOCK_NB, &error);
        if (lock >= 0)
            bind_anew(daemon, listener, &error);
        io_close(&lock);
    }
}

/* A sign of life for agents that have nothing but the path. */
static void touch_files(struct daemon *daemon)
{
    ARRAY_EACH (&daemon->listeners, const struct listener, listener) {
        if (has_own_file(listener))
            utimensat(AT_FDCWD, listener->address.local.sun_path, NULL, AT_SYMLINK_NOFOLLOW);
    }
}

static void each_second(struct daemon *daemon)
{
    touch_files(daemon);
    /* It has the limits of whichever program needed a daemon first. The next may have more. */
    if (!workers_were_refused(daemon->workers) || !leave_if_idle(daemon))
        regain_files(daemon);
}

const struct service listeners_service = {start, each_second, stop};
