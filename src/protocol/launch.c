#include "protocol/launch.h"

#include "common/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike fork, runs none of the program's handlers and sends it no SIGCHLD. */
static pid_t quiet_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

static _Noreturn void become_daemon(const char *path, const struct address *upstream, int status_fd)
{
    if (quiet_fork() != 0)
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
    struct error error;
    error_format(&error, errno, "cannot run %s", path);
    io_write_all(LAUNCH_STATUS_FD, error.message, strlen(error.message));
    syscall(SYS_exit_group, 1);
    __builtin_unreachable();
}

static int start_daemon(const char *path, const struct address *upstream, int patience_ms,
                        struct error *error)
{
    int status[2];
    if (pipe2(status, O_CLOEXEC) < 0)
        return error_system(error, "cannot start the daemon");
    pid_t child = quiet_fork();
    if (child == 0)
        become_daemon(path, upstream, status[1]);
    int rc = child < 0 ? error_system(error, "cannot start the daemon") : 0;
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
            rc = error_set(error, -EIO, "the daemon did not start: %.*s", (int)size, reason);
    }
    close(status[0]);
    return rc;
}

int launch_connect(const struct address *address, const char *daemon_path,
                   const struct address *upstream, int patience_ms, struct error *error)
{
    int fd = address_connect(address, patience_ms);
    if (fd == -ENOENT || fd == -ECONNREFUSED) {
        int rc = start_daemon(daemon_path, upstream, patience_ms, error);
        if (rc < 0)
            return rc;
        fd = address_connect(address, patience_ms);
    }
    if (fd < 0)
        error_format(error, -fd, "cannot reach the daemon at %s", address->text);
    return fd >= 0 || fd == -ETIMEDOUT ? fd : -EIO;
}
