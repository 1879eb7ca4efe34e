#include "protocol/launch.h"

#include "common/io.h"
#include "common/macros.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike fork, runs none of the program's handlers and sends it no SIGCHLD. */
static pid_t quiet_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

static _Noreturn void fail(int status_fd, const char *what, const char *path)
{
    struct error error;
    error_format(&error, errno, "%s %s", what, path);
    io_write_all(status_fd, error.message, strlen(error.message));
    syscall(SYS_exit_group, 1);
    __builtin_unreachable();
}

static _Noreturn void become_daemon(const char *path, const struct address *upstream, int status_fd)
{
    pid_t daemon = quiet_fork();
    if (daemon < 0)
        fail(status_fd, "cannot make a process for", path);
    if (daemon > 0)
        syscall(SYS_exit_group, 0);
    dup2(status_fd, LAUNCH_STATUS_FD);
    fcntl(LAUNCH_STATUS_FD, F_SETFD, 0);

    /* The daemon must not profile itself, even when a profiled program starts it. */
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "LD_PRELOAD=", 11) != 0)
            *kept++ = *entry;
    }
    *kept = NULL;

    const char *argv[] = {path, "--detach", upstream ? "--forward" : NULL,
                          upstream ? upstream->text : NULL, NULL};
    syscall(SYS_execve, path, argv, environ);
    fail(LAUNCH_STATUS_FD, "cannot run", path);
}

/* A daemon inherits these. Below them it could serve nobody, and would stand in a better one's way.
 */
static int check_limits(struct error *error)
{
    static const struct {
        __rlimit_resource_t resource;
        char option;
        unsigned least, unit;
    } needs[] = {{RLIMIT_NOFILE, 'n', 24, 1},
                 {RLIMIT_NPROC, 'u', 16, 1},
                 {RLIMIT_AS, 'v', 48 << 10, 1 << 10},
                 {RLIMIT_DATA, 'd', 48 << 10, 1 << 10}};
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        struct rlimit limit;
        bool is_exempt = needs[i].resource == RLIMIT_NPROC && getuid() == 0;
        if (!is_exempt && getrlimit(needs[i].resource, &limit) == 0 &&
            limit.rlim_max / needs[i].unit < needs[i].least)
            return error_set(error, -EAGAIN,
                             "the daemon needs a 'ulimit -%c' of %u or more; start it outside the "
                             "limit, as with 'tapline ps'",
                             needs[i].option, needs[i].least);
    }
    return 0;
}

static int start_daemon(const char *path, const struct address *upstream, int patience_ms,
                        struct error *error)
{
    int status[2];
    if (pipe2(status, O_CLOEXEC) < 0)
        return error_shortage(error, "cannot start the daemon");
    pid_t child = quiet_fork();
    if (child == 0)
        become_daemon(path, upstream, status[1]);
    int rc = child < 0 ? error_shortage(error, "cannot start the daemon") : 0;
    close(status[1]);
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
        char reason[sizeof error->message / 2];
        ssize_t size = io_readable(status[0], patience_ms)
                           ? TEMP_FAILURE_RETRY(read(status[0], reason, sizeof reason))
                           : -1;
        if (size < 0)
            rc = error_set(error, -ETIMEDOUT, "the daemon did not start in time");
        if (size > 0)
            rc = error_set(error, -EAGAIN, "the daemon did not start: %.*s", (int)size, reason);
    }
    close(status[0]);
    return rc;
}

int launch_connect(const struct address *address, const char *daemon_path,
                   const struct address *upstream, int patience_ms, struct error *error)
{
    int fd = address_connect(address, patience_ms);
    if (fd == -ENOENT || fd == -ECONNREFUSED) {
        int rc = check_limits(error);
        rc = rc < 0 ? rc : start_daemon(daemon_path, upstream, patience_ms, error);
        if (rc < 0)
            return rc;
        fd = address_connect(address, patience_ms);
    }
    if (fd < 0)
        error_format(error, -fd, "cannot reach the daemon at %s", address->text);
    return fd >= 0 || fd == -ETIMEDOUT ? fd : fd == -EMFILE ? -EAGAIN : -EIO;
}
