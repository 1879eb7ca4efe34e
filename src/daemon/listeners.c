/* Binds the daemon's sockets, and so makes sure that there is only one daemon for them. */
#include "common/io.h"
#include "daemon/gates.h"
#include "daemon/token.h"
#include "protocol/options.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

OPTION(listen, "taplined", "listen", 0, OPTION_TEXTS, "ADDRESS",
       "Also listen on unix:PATH or tcp:IP:PORT");

static int remove_stale(const struct address *address, struct error *error)
{
    int fd = address_connect(address, SOCK_NONBLOCK);
    bool alive = fd >= 0 || fd == -EAGAIN;
    io_close(&fd);
    if (alive)
        return error_set(error, -EADDRINUSE,
                         "a daemon already listens on %s; stop it with 'tapline shutdown'",
                         address->text);
    struct stat file;
    if (lstat(address->local.sun_path, &file) == 0 && S_ISSOCK(file.st_mode))
        unlink(address->local.sun_path);
    return 0;
}

static int listen_on(struct daemon *daemon, const struct address *address, mode_t mode,
                     struct error *error)
{
    int rc = address_is_tcp(address) ? token_prepare(daemon, error) : remove_stale(address, error);
    if (rc < 0)
        return rc;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    mode_t mask = umask(~mode & 0777);
    bool bound = fd >= 0 && bind(fd, &address->any, address->size) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) < 0) {
        rc = error_system(error, "cannot listen on %s", address->text);
        io_close(&fd);
        return rc;
    }
    bool fits = gates_add_listener(daemon, fd) == 0 &&
                array_append(&daemon->addresses, sizeof *address, address, 1);
    return fits ? 0 : error_memory(error);
}

static int listen_on_all(struct daemon *daemon, struct error *error)
{
    struct address address;
    if (daemon->upstream.size) {
        int rc = address_forwarder(&daemon->upstream, error, &address);
        return rc < 0 ? rc : listen_on(daemon, &address, 0700, error);
    }
    static const char *const names[] = {"control.sock", "agent.sock"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(names); i++) {
        rc = address_runtime(names[i], error, &address);
        rc = rc < 0 ? rc : listen_on(daemon, &address, 0700, error);
    }
    const cJSON *extra;
    cJSON_ArrayForEach (extra, json_get(daemon->options, "listen")) {
        rc = rc < 0 ? rc : address_parse(extra->valuestring, error, &address);
        /* Credentials decide who gets in, but allowed users have to reach the socket first. */
        rc = rc < 0 ? rc
                    : listen_on(daemon, &address, daemon->allowed_users.count ? 0777 : 0700, error);
    }
    return rc;
}

static void stop(struct daemon *daemon)
{
    ARRAY_EACH (&daemon->addresses, const struct address, address) {
        if (!address_is_tcp(address))
            unlink(address->local.sun_path);
    }
}

static int start(struct daemon *daemon, struct error *error)
{
    struct address lock;
    int rc = address_runtime("lock", error, &lock);
    if (rc < 0)
        return rc;
    /* Keeps two daemons that start at once from taking each other's sockets for stale ones. */
    int fd = open(lock.local.sun_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        rc = error_system(error, "cannot lock %s", lock.local.sun_path);
    rc = rc < 0 ? rc : listen_on_all(daemon, error);
    if (rc < 0)
        stop(daemon);
    io_close(&fd);
    return rc;
}

/* Early, so that the sockets go only after the sessions are saved for the next daemon. */
static const struct service listeners_service = {10, start, .stop = stop};
REGISTER(services, listeners_service);
