/* Lets `run` stand before the command of a systemd unit. */
#include "clients/cli/launch.h"
#include "common/io.h"
#include "common/pidfd.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t as_pid(pid_t pid)
{
    return (uint64_t)pid;
}

/* Since Linux 6.9, no two processes share this number. 0 if it cannot be had. */
static uint64_t as_pidfd_inode(pid_t pid)
{
    int fd = pidfd_for(pid, 0);
    struct stat file;
    uint64_t inode = fd >= 0 && fstat(fd, &file) == 0 ? file.st_ino : 0;
    io_close(&fd);
    return inode;
}

/* By these, systemd names the process that it has started: see systemd.exec(5). */
static const struct {
    const char *name;
    uint64_t (*identify)(pid_t pid);
} variables[] = {
    {"LISTEN_PID", as_pid},
    {"LISTEN_PIDFDID", as_pidfd_inode},
    {"WATCHDOG_PID", as_pid},
    {"SYSTEMD_EXEC_PID", as_pid},
};

/* A program ignores the sockets and the watchdog that were meant for another process. */
static void hand_over(const struct launch *launch)
{
    (void)launch;
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *meant = getenv(variables[i].name);
        if (!meant || strtoull(meant, NULL, 10) != variables[i].identify(getppid()))
            continue;
        char own[24];
        snprintf(own, sizeof own, "%" PRIu64, variables[i].identify(getpid()));
        setenv(variables[i].name, own, true);
    }
}

const struct launch_step service_step = {.in_child = hand_over};
