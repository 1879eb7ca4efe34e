/* The command `run`: starts a program with the agent preloaded, and stays out of its way. */
#include "clients/cli/inherited.h"
#include "clients/cli/launch.h"
#include "clients/cli/preload.h"
#include "clients/cli/signals.h"
#include "common/io.h"
#include "common/program.h"
#include "common/strings.h"
#include "protocol/shared.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* `link` brings the word to go, and takes back errno if exec fails. */
static _Noreturn void become_program(struct launch *launch, char **argv, int link)
{
    char go;
    if (read(link, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    launch->settings.root_pid = (uint64_t)getpid();
    char settings[SETTINGS_MAX_TEXT];
    settings_format(&launch->settings, settings);
    const char *others = getenv("LD_PRELOAD");
    char *preload;
    if (asprintf(&preload, "%s%s%s", launch->agent, others && *others ? ":" : "",
                 others ? others : "") >= 0 &&
        setenv("LD_PRELOAD", preload, true) == 0 &&
        setenv(SETTINGS_VARIABLE, settings, true) == 0) {
        fcntl(launch->hello_socket, F_SETFD, 0);
        LIST_EACH (launch_steps, step) {
            if (step->in_child)
                step->in_child(launch);
        }
        execvp(argv[0], argv);
    }
    int cause = errno;
    io_write_all(link, &cause, sizeof cause);
    _exit(EXIT_FAILURE);
}

/* Returns 0, or errno from an exec that failed, or a negative errno if nothing was run. */
static int start(struct launch *launch, char **argv, struct error *error)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        return error_shortage(error, "cannot make a socket");
    /* If it were ignored, there would be no status to wait for. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGCHLD, on_child);
        close(link[0]);
        become_program(launch, argv, link[1]);
    }
    close(link[1]);
    int rc = pid < 0 ? error_shortage(error, "cannot start %s", argv[0])
                     : launch_begin(launch, pid, error);
    io_close(&launch->hello_socket);
    /* Hellos stay queued in their socket, so a daemon that responds later still gets them. */
    if (rc == 0 || rc == -ETIMEDOUT) {
        rc = 0;
        inherited_release(launch->options);
        signals_pass_to(pid, launch->client.page, launch->options->top);
        io_write_all(link[0], "", 1);
        (void)!read(link[0], &rc, sizeof rc);
    }
    close(link[0]);
    if (rc < 0)
        signal(SIGCHLD, on_child);
    return rc;
}

static cJSON *describe_end(char **argv, int status, const char *unprofiled)
{
    char command[2048] = "";
    for (char **argument = argv; *argument; argument++)
        STRING_APPEND(command, " ", "%s", *argument);
    cJSON *params = cJSON_CreateObject();
    json_add_u64(params, "status", (uint64_t)status);
    json_add_text(params, "name", argv[0] ? basename(argv[0]) : "");
    json_add_text(params, "command", command);
    json_add_text(params, "unprofiled", unprofiled);
    return params;
}

/* If the program does its work, only the lack of a result that was asked for is a failure. */
static bool wants_result(const struct launch *launch)
{
    return launch->options->summary || launch->is_gated;
}

static int fail_to_run(const char *name, int cause)
{
    command_complain("cannot run %s: %s", name, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int run_unprofiled(char **argv, const struct error *cause)
{
    command_complain("%s; %s is not profiled", cause->message, argv[0]);
    execvp(argv[0], argv);
    return fail_to_run(argv[0], errno);
}

/* The agent's first buffers are a file in memory. */
static const char *guess_cause(void)
{
    struct rlimit limit;
    bool is_too_low = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < SHARED_FIRST_SIZE;
    return is_too_low ? "has a file size limit (ulimit -f) below the 136 KiB that the agent needs"
                      : LAUNCH_UNKNOWN_CAUSE;
}

/* Returns an exit status for a run whose program succeeded. */
static int conclude(struct launch *launch, char **argv, int status, struct error *error)
{
    char path[PATH_MAX];
    const char *obstacle = program_find(argv[0], path) ? program_obstacle(path) : NULL;
    struct error unprofiled;
    error_format(&unprofiled, 0, "%s was not profiled: it %s", argv[0],
                 obstacle ? obstacle : guess_cause());
    cJSON *params = describe_end(argv, status, unprofiled.message);
    int rc = launch_end(launch, params, error);
    cJSON_Delete(params);
    if (rc < 0) {
        command_complain("%s; the profile is incomplete", error->message);
        return wants_result(launch);
    }
    if (!json_flag(launch->outcome, "profiled") && !json_text(launch->outcome, "trouble", NULL))
        command_complain("%s", unprofiled.message);
    return launch_conclude(launch);
}

static int supervise(struct launch *launch, char **argv, struct error *error)
{
    int cause = start(launch, argv, error);
    LIST_EACH (launch_steps, step) {
        if (cause == 0 && step->meanwhile)
            step->meanwhile(launch);
    }
    if (cause == 0 && launch->options->quiet && !wants_result(launch) && !launch->options->top)
        inherited_follow_errors(launch->pid);
    int status = 0;
    if (launch->pid > 0) {
        /* Reaped only afterwards, so that no signal goes to another process with its pid. */
        TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)launch->pid, &(siginfo_t){0}, WEXITED | WNOWAIT));
        signals_stop_passing();
        struct rusage usage = {0};
        wait4(launch->pid, &status, 0, &usage);
        launch->waited_rss_bytes = (uint64_t)usage.ru_maxrss * 1024;
    }
    if (cause < 0)
        return cause;
    if (cause > 0)
        return fail_to_run(argv[0], cause);
    /* A reader of the summary that has gone must not change the program's status. */
    signal(SIGPIPE, SIG_IGN);
    int verdict = conclude(launch, argv, status, error);
    return WIFSIGNALED(status)   ? signals_die_of(WTERMSIG(status))
           : WEXITSTATUS(status) ? WEXITSTATUS(status)
                                 : verdict;
}

static int run(struct invocation *call, struct error *error)
{
    struct launch_options options = launch_options_read(call);
    struct launch launch;
    int rc = launch_init(&launch, &options, false, error);
    rc = rc < 0 ? rc : preload_choose_path(launch.agent, error);
    rc = rc < 0 ? rc : supervise(&launch, call->operands, error);
    /* Neither comes once the program has started. */
    if ((rc == -ETIMEDOUT || rc == -EAGAIN) && !wants_result(&launch) && !options.output)
        rc = run_unprofiled(call->operands, error);
    launch_deinit(&launch);
    return rc;
}

const struct command run_command = {
    "run", "-- COMMAND...",     1, ANY_OPERANDS, "Start a program and profile it",
    run,   .runs_program = true};
