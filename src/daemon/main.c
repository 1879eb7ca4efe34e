#include "common/clock.h"
#include "common/io.h"
#include "daemon/inspect/tracer/tracer.h"
#include "daemon/parts.h"
#include "daemon/symbols/reader_process.h"
#include "protocol/json_shortage.h"
#include "protocol/launch.h"
#include "protocol/options.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void raise_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Lets go of everything inherited from whichever program needed a daemon first. */
static void detach(void)
{
    setsid();
    io_close_from(LAUNCH_STATUS_FD + 1);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    (void)!chdir("/");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise_limit(RLIMIT_AS);
    raise_limit(RLIMIT_CPU);
    raise_limit(RLIMIT_DATA);
    raise_limit(RLIMIT_FSIZE);
    raise_limit(RLIMIT_NPROC);
}

static void prepare_process(void)
{
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_limit(RLIMIT_NOFILE);
    /* Each worker's arena would reserve 64 MiB, so a few idle ones could use up the limit. */
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

static void on_ready(struct daemon *daemon)
{
    if (daemon->options.is_detached)
        close(LAUNCH_STATUS_FD);
}

static int serve(struct daemon *daemon, struct error *error)
{
    if (daemon->options.is_detached)
        detach();
    prepare_process();
    int rc = daemon->options.upstream.size ? address_token(error, daemon->token) : 0;
    return rc < 0 ? rc : loop_run(daemon, on_ready, error);
}

static int play_role(struct daemon *daemon, struct error *error)
{
    switch (daemon->options.role) {
    case ROLE_VERSION:
        puts("taplined " TAPLINE_VERSION);
        return 0;
    case ROLE_HELP:
        puts("Usage: taplined [OPTIONS]\n\nThe Tapline daemon. It stays in the foreground.\n");
        options_write_help(stdout, "taplined");
        return 0;
    case ROLE_SYMBOL_READER:
        symbol_reader_serve();
    case ROLE_TRACER:
        tracer_serve(daemon->options.tracer_job);
    default:
        return serve(daemon, error);
    }
}

int main(int argc, char **argv)
{
    /* Static, because a task that outlasts the stop uses it until the process is gone. */
    static struct daemon daemon = {.services = daemon_services, .features = daemon_features};
    json_count_shortages();
    daemon.start_ns = clock_now_ns();
    struct error error;
    int rc = daemon_options_parse(argc, argv, &error, &daemon.options);
    rc = rc < 0 ? rc : play_role(&daemon, &error);
    if (rc == 0)
        return 0;
    if (!daemon.options.is_detached)
        fprintf(stderr, "taplined: %s\n", error.message);
    else if (rc != -EADDRINUSE) /* another one won the race, which serves just as well */
        io_write_all(LAUNCH_STATUS_FD, error.message, strlen(error.message));
    return rc == -EINVAL ? 2 : 1;
}
