#include "daemon/inspect/tracer/tracer.h"

#include "common/io.h"
#include "common/workers.h"
#include "daemon/options.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a session of its own and with signals blocked, so that none meant for the daemon ends it. */
static int spawn(const struct tracer_job *job, int socket, int pidfd, pid_t *out)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int rc = posix_spawn_file_actions_adddup2(&actions, socket, TRACER_SOCKET);
    rc = rc ? rc : posix_spawn_file_actions_adddup2(&actions, pidfd, TRACER_PIDFD);
    char *words[] = {TRACER_NAME, "--" DAEMON_TRACER_OPTION, (char *)job->name, NULL};
    /* By this path it is the same program even after an upgrade. */
    rc = rc ? rc : posix_spawn(out, "/proc/self/exe", &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return rc;
}

int tracer_start(struct tracer *tracer, const struct tracer_job *job,
                 const struct tracer_target *target, const void *request, size_t size,
                 struct error *error)
{
    int ends[2];
    pid_t pid;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, "the daemon cannot make a socket");
    io_write_all(ends[0], target, sizeof *target);
    io_write_all(ends[0], request, size);
    int rc = spawn(job, ends[1], target->pidfd, &pid);
    close(ends[1]);
    if (rc == 0) {
        *tracer = (struct tracer){pid, ends[0]};
        return 0;
    }
    close(ends[0]);
    errno = rc;
    return error_system(error, "the daemon cannot start a process to trace the program");
}

bool tracer_finish(struct tracer *tracer)
{
    if (!tracer->pid)
        return true;
    int status = 0;
    shutdown(tracer->socket, SHUT_RDWR);
    workers_begin_wait();
    TEMP_FAILURE_RETRY(waitpid(tracer->pid, &status, 0));
    workers_end_wait();
    close(tracer->socket);
    tracer->pid = 0;
    return status == 0;
}
