#include "common/clock.h"
#include "common/io.h"
#include "daemon/daemon.h"
#include "daemon/inspect/tracer/tracer.h"
#include "daemon/symbols/reader.h"
#include "protocol/json_shortage.h"
#include "protocol/launch.h"
#include "protocol/options.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

OPTION(help, "taplined", "help", 'h', OPTION_FLAG, NULL, "Show this text");
OPTION(version, "taplined", "version", 0, OPTION_FLAG, NULL, "Show the version");
OPTION(allow_user, "taplined", "allow-user", 0, OPTION_TEXTS, "USER",
       "Let this user in on --listen unix:PATH");
OPTION(workers, "taplined", "workers", 0, OPTION_COUNT, "N",
       "Threads that compute at a time (one for each core)");
OPTION(detach, "taplined", "detach", 0, OPTION_FLAG, NULL, NULL);
OPTION(forward, "taplined", "forward", 0, OPTION_TEXT, NULL, NULL);
OPTION(read_symbols, "taplined", SYMBOL_READER_OPTION, 0, OPTION_FLAG, NULL, NULL);
OPTION(tracer_job, "taplined", TRACER_OPTION, 0, OPTION_TEXT, NULL, NULL);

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
    /* libdw would otherwise send the build ids of profiled programs to those servers. */
    unsetenv("DEBUGINFOD_URLS");
    raise_limit(RLIMIT_NOFILE);
}

static int allow_user(struct daemon *daemon, const char *name, struct error *error)
{
    const struct passwd *account = getpwnam(name);
    char *end;
    uid_t uid = (uid_t)strtoul(name, &end, 10);
    if (!account && (*end || end == name))
        return error_set(error, -EINVAL, "--allow-user: there is no user '%s'", name);
    uid = account ? account->pw_uid : uid;
    return array_append(&daemon->allowed_users, sizeof uid, &uid, 1) ? 0 : error_memory(error);
}

static int configure(struct daemon *daemon, struct error *error)
{
    uint64_t workers = json_u64(daemon->options, "workers", workers_default_size());
    if (workers < 1 || workers > WORKERS_MAX_SIZE)
        return error_set(error, -EINVAL, "--workers must be from 1 to %d", WORKERS_MAX_SIZE);
    if (!(daemon->workers = workers_create((unsigned)workers, WORKERS_MAX_SIZE)))
        return error_memory(error);
    const char *upstream = json_text(daemon->options, "forward", NULL);
    int rc = upstream ? address_parse(upstream, error, &daemon->upstream) : 0;
    if (rc == 0 && upstream)
        rc = address_token(error, daemon->token);
    const cJSON *user;
    cJSON_ArrayForEach (user, json_get(daemon->options, "allow_user"))
        rc = rc < 0 ? rc : allow_user(daemon, user->valuestring, error);
    return rc;
}

static void on_ready(struct daemon *daemon)
{
    if (json_flag(daemon->options, "detach"))
        close(LAUNCH_STATUS_FD);
}

static int serve(struct daemon *daemon, int argc, char **argv, struct error *error)
{
    int first_operand = options_parse("taplined", argc, argv, false, error, daemon->options);
    if (first_operand < 0)
        return first_operand;
    if (first_operand < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s'; see --help",
                         argv[first_operand]);
    if (json_flag(daemon->options, "version")) {
        puts("taplined " TAPLINE_VERSION);
        return 0;
    }
    if (json_flag(daemon->options, "help")) {
        puts("Usage: taplined [OPTIONS]\n\nThe Tapline daemon. It stays in the foreground.\n");
        options_write_help(stdout, "taplined");
        return 0;
    }
    if (json_flag(daemon->options, "read_symbols"))
        symbol_reader_serve();
    if (json_get(daemon->options, "tracer_job"))
        tracer_serve(json_text(daemon->options, "tracer_job", ""));
    if (json_flag(daemon->options, "detach"))
        detach();
    prepare_process();
    int rc = configure(daemon, error);
    return rc < 0 ? rc : loop_run(daemon, on_ready, error);
}

int main(int argc, char **argv)
{
    /* Static, because clients' threads go on using it until the process is gone. */
    static struct daemon daemon;
    json_count_shortages();
    daemon.options = cJSON_CreateObject();
    daemon.start_ns = clock_now_ns();
    struct error error;
    int rc = serve(&daemon, argc, argv, &error);
    if (rc == 0)
        return 0;
    if (!json_flag(daemon.options, "detach"))
        fprintf(stderr, "taplined: %s\n", error.message);
    else if (rc != -EADDRINUSE) /* another one won the race, which serves just as well */
        io_write_all(LAUNCH_STATUS_FD, error.message, strlen(error.message));
    return rc == -EINVAL ? 2 : 1;
}
