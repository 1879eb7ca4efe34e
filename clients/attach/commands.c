/* The commands `attach` and `detach`. */
#include "clients/attach/copies.h"
#include "clients/attach/inject.h"
#include "clients/attach/seccomp.h"
#include "clients/attach/waiters.h"
#include "clients/cli/launch.h"
#include "clients/rpc/target.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/pidfd.h"
#include "protocol/classes.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>

OPTION(trust_seccomp, "attach detach", "trust-seccomp", 0, OPTION_FLAG, NULL,
       "Do not check the process's seccomp filters");

static volatile sig_atomic_t interrupted;

static void note_interruption(int number)
{
    (void)number;
    interrupted = true;
}

/* The first such signal lets us leave the process tidily. It also survives a second, which kills.
 */
static void catch_interruptions(void)
{
    struct sigaction action = {.sa_handler = note_interruption,
                               .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

static int check_filters(struct host *host, bool trusts_seccomp, struct error *error)
{
    return trusts_seccomp ? 0 : seccomp_check(host, error);
}

static int take_hooks_out(pid_t pid, bool trusts_seccomp, struct error *error)
{
    struct host host;
    struct error cause;
    int rc = host_open(&host, pid, &cause);
    /* The pid may be another process's by now. */
    if (host.mappings.count && !host_has_agent(&host))
        rc = -ESRCH;
    rc = rc < 0 ? rc : check_filters(&host, trusts_seccomp, &cause);
    rc = rc < 0 ? rc : inject_leave(&host, &cause);
    host_close(&host);
    if (rc == 0 || rc == -ESRCH)
        return 0;
    return error_set(error, -EIO,
                     "recording has stopped, but the calls of %d still pass through the idle agent "
                     "until another 'tapline detach %d': %.800s",
                     pid, pid, cause.message);
}

static int end_session(const struct invocation *call, struct error *error, char **answer)
{
    int rc = target_ask_daemon(call->connect, "detach", call->params, error, answer);
    if (rc < 0)
        return rc;
    cJSON *parsed = json_parse(*answer);
    const cJSON *session = json_get(parsed, "session");
    const char *state = json_text(session, "state", "");
    if (strcmp(state, "detached") == 0 || strcmp(state, "lost") == 0)
        rc = take_hooks_out((pid_t)json_u64(session, "pid", 0),
                            json_flag(call->params, "trust_seccomp"), error);
    cJSON_Delete(parsed);
    if (rc < 0)
        free(*answer);
    return rc;
}

static void write_detached(const struct text *text, const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    const char *id = json_text(session, "id", "");
    bool lives = !json_flag(session, "replaced") &&
                 strcmp(json_text(session, "state", ""), "exited") != 0 &&
                 strcmp(json_text(session, "state", ""), "killed") != 0;
    text_line(text, "%s %s (pid %d). Its figures: tapline report %s",
              lives ? "Detached from" : "Nothing is left of", json_text(session, "name", ""),
              (int)json_u64(session, "pid", 0), id);
}

static int detach(struct invocation *call, struct error *error)
{
    catch_interruptions();
    command_take_target(call);
    char *answer;
    int rc = end_session(call, error, &answer);
    return rc < 0 ? rc : command_print(call, answer, write_detached, error);
}

static void write_attached(const struct text *text, const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    const char *id = json_text(session, "id", "");
    text_line(text, "Attached to %s (pid %d) as %s.", json_text(session, "name", ""),
              (int)json_u64(session, "pid", 0), id);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(session, "warnings"))
        command_complain("%s", cJSON_IsString(warning) ? warning->valuestring : "");
    text_line(text, "Next: tapline report %s, tapline top %s, tapline detach %s", id, id, id);
}

static int announce(struct invocation *call, struct launch *launch, struct error *error)
{
    if (launch->options->quiet && !call->as_json)
        return 0;
    const char *list;
    int rc = client_call(&launch->client, "ps", NULL, NULL, 0, error, &list);
    if (rc < 0)
        return rc;
    /* Cut from the text, since cJSON would not keep large integers. */
    char start[48];
    snprintf(start, sizeof start, "{\"id\":\"%s\"", json_text(launch->outcome, "root", ""));
    const char *session = strstr(list, start);
    const char *end = NULL;
    cJSON_Delete(session ? cJSON_ParseWithOpts(session, &end, false) : NULL);
    char *answer;
    if (!end || asprintf(&answer, "{\"session\":%.*s}", (int)(end - session), session) < 0)
        return error_set(error, -EIO, "the daemon does not list the new session");
    return command_print(call, answer, write_attached, error);
}

/* Until the time is up, the process has ended, or we are interrupted. */
static void wait_out(const struct launch *launch, uint64_t deadline_ns)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    struct pollfd watched[] = {{.fd = pidfd_for(launch->pid, 0), .events = POLLIN},
                               {.fd = launch->client.fd, .events = POLLIN}};
    for (uint64_t now;
         !interrupted && watched[0].fd >= 0 && (now = clock_now_ns()) < deadline_ns;) {
        struct timespec left = clock_timespec(deadline_ns - now);
        if (ppoll(watched, ARRAY_SIZE(watched), &left, &before) > 0)
            break;
    }
    io_close(&watched[0].fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static int finish(struct launch *launch, struct error *error)
{
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", json_text(launch->outcome, "root", ""));
    const char *answer;
    struct error hooks;
    int rc = client_call(&launch->client, "detach", params, NULL, 0, error, &answer);
    cJSON_Delete(params);
    int left = take_hooks_out(launch->pid, launch->options->trusts_seccomp, &hooks);
    cJSON_Delete(launch->outcome);
    launch->outcome = NULL;
    rc = rc < 0 ? rc : launch_end(launch, NULL, error);
    launch->out = stdout;
    rc = rc < 0 ? rc : launch_conclude(launch);
    return left < 0 && rc >= 0 ? error_set(error, left, "%s", hooks.message) : rc;
}

static int refuse(pid_t pid, const struct error *cause, struct error *error)
{
    return error_set(error, -EIO, "cannot attach to %d: %.900s", pid, cause->message);
}

static int begin(struct launch *launch, pid_t pid, struct error *error)
{
    struct host host;
    struct error cause;
    struct copies copies;
    int rc = host_open(&host, pid, &cause);
    rc = rc < 0 ? rc : check_filters(&host, launch->options->trusts_seccomp, &cause);
    rc = rc < 0 ? refuse(pid, &cause, error) : launch_begin(launch, pid, error);
    uint64_t classes = launch->settings.mode & CLASS_ALL;
    struct array waiters =
        rc == 0 && (!classes || classes & CLASS_LOCKS) ? waiters_find(&host) : (struct array){0};
    if (rc == 0 && inject_join(&host, launch->agent, &launch->settings, launch->hello_socket,
                               &cause, &copies) < 0)
        rc = refuse(pid, &cause, error);
    cJSON *ending = cJSON_CreateObject();
    json_add_flag(ending, "goes_on", true);
    if (rc == 0 && (!classes || classes & CLASS_ALLOC) && host_refresh(&host, &cause) == 0 &&
        copies_find(&host, &copies, &cause))
        json_add_text(ending, "warning", cause.message);
    if (rc == 0 && waiters_remain(&host, &waiters, &cause))
        json_add_text(ending, "earlier_waits", cause.message);
    array_deinit(&waiters);
    host_close(&host);
    io_close(&launch->hello_socket);
    rc = rc < 0 ? rc : launch_end(launch, ending, error);
    cJSON_Delete(ending);
    if (rc < 0 || json_flag(launch->outcome, "profiled"))
        return rc;
    take_hooks_out(pid, launch->options->trusts_seccomp, &cause);
    return error_set(error, -EIO, "cannot attach to %d: the daemon did not take it", pid);
}

static int read_pid(const char *text, const struct launch_options *options, struct error *error)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        return error_set(error, -EINVAL, "'%.100s' is not a pid; 'pidof NAME' gives a program's",
                         text);
    if (!options->duration_ns)
        return error_set(error, -EINVAL, "--duration must be more than 0");
    if (options->summary && !launch_is_given(options->duration_ns))
        return error_set(error, -EINVAL, "--summary is written at the end, so it needs --duration");
    return (int)pid;
}

static int attach(struct invocation *call, struct error *error)
{
    struct launch_options options = launch_options_read(call);
    pid_t pid = read_pid(call->operands[0], &options, error);
    if (pid < 0)
        return pid;
    uint64_t duration_ns = launch_number_or(options.duration_ns, 0);
    struct launch launch;
    int rc = launch_init(&launch, &options, true, error);
    catch_interruptions();
    rc = rc < 0 ? rc : begin(&launch, pid, error);
    if (rc == 0 && (duration_ns || interrupted)) {
        wait_out(&launch, clock_now_ns() + duration_ns);
        rc = finish(&launch, error);
        if (rc == 0 && !duration_ns)
            rc = error_set(error, -EINTR, "interrupted, and so detached from %d again", pid);
    } else if (rc == 0) {
        rc = announce(call, &launch, error);
    }
    launch_deinit(&launch);
    return rc;
}

const struct command attach_command = {
    "attach", "PID", 1, 1, "Start profiling a running process", .run = attach};
const struct command detach_command = {
    "detach", "[TARGET]", 0, 1, "Stop profiling an attached process", .run = detach};
