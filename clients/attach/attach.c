/* The command `attach`. */
#include "clients/attach/detach.h"
#include "clients/attach/interruption.h"
#include "clients/attach/join.h"
#include "clients/attach/names.h"
#include "clients/attach/process_tree.h"
#include "clients/attach/seccomp.h"
#include "clients/cli/preload.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/pidfd.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#define DESCENDANTS_POLL_NS (100 * NS_PER_MS)

enum { SHOWN_REFUSALS = 10 };

OPTION(trust_seccomp, "attach detach", "trust-seccomp", 0, OPTION_FLAG, NULL,
       "Do not check the process's seccomp filters");
OPTION(attach_tree, "attach", "tree", 0, OPTION_FLAG, NULL,
       "Also attach to the descendants that it has already");

static void complain_of_refusals(const cJSON *descendants)
{
    size_t count = 0;
    const cJSON *process;
    cJSON_ArrayForEach (process, json_get(descendants, "not_taken")) {
        if (count++ < SHOWN_REFUSALS)
            command_complain("not attached to %s (pid %d): %s", json_text(process, "name", ""),
                             (int)json_u64(process, "pid", 0), json_text(process, "cause", ""));
    }
    if (count > SHOWN_REFUSALS)
        command_complain("not attached to %zu more", count - SHOWN_REFUSALS);
}

static void write_attached(const struct text *text, const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    const char *id = json_text(session, "id", "");
    int taken = cJSON_GetArraySize(json_get(answer, "taken"));
    int all = taken + cJSON_GetArraySize(json_get(answer, "not_taken"));
    char descendants[128] = "";
    if (all)
        snprintf(descendants, sizeof descendants, ", and to %d of %s", taken,
                 figure_counted((uint64_t)all, "descendant").text);
    text_line(text, "Attached to %s (pid %d) as %s%s.", json_text(session, "name", ""),
              (int)json_u64(session, "pid", 0), id, descendants);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(session, "warnings"))
        command_complain("%s", json_string(warning));
    const char *run = json_text(session, "run", id);
    text_line(text, "Next: tapline report %s, tapline top %s, tapline detach %s", run, run, run);
}

static int announce(struct invocation *call, struct launch *launch, const cJSON *descendants,
                    struct error *error)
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
    if (!end)
        return error_set(error, -EIO, "the daemon does not list the new session");
    char *lists = cJSON_PrintUnformatted(descendants);
    char *answer;
    rc = lists ? asprintf(&answer, "{\"session\":%.*s,%s", (int)(end - session), session, lists + 1)
               : -1;
    free(lists);
    return rc < 0 ? error_memory(error) : command_print(call, answer, write_attached, error);
}

/* The answer of run.running, or NULL. */
static cJSON *ask_running(struct launch *launch)
{
    const char *answer;
    int rc =
        client_call(&launch->client, "run.running", NULL, NULL, 0, &(struct error){0}, &answer);
    return rc < 0 ? NULL : json_parse(answer);
}

static bool descendants_go_on(struct launch *launch)
{
    cJSON *running = ask_running(launch);
    bool go_on = json_flag(running, "open") || cJSON_GetArraySize(json_get(running, "sessions"));
    cJSON_Delete(running);
    return go_on;
}

/* Until the time is up, all the processes have ended, or we are interrupted. */
static void wait_out(struct launch *launch, uint64_t deadline_ns)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    struct pollfd watched[] = {{.fd = pidfd_for(launch->pid, 0), .events = POLLIN},
                               {.fd = launch->client.fd, .events = POLLIN}};
    while (!interruption_came() && !watched[1].revents &&
           (watched[0].fd >= 0 || descendants_go_on(launch))) {
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= deadline_ns)
            break;
        struct timespec left = clock_timespec(
            MIN(deadline_ns - now_ns, watched[0].fd >= 0 ? UINT64_MAX : DESCENDANTS_POLL_NS));
        sigprocmask(SIG_BLOCK, &all, &before);
        if (!interruption_came() && ppoll(watched, ARRAY_SIZE(watched), &left, &before) > 0)
            io_close(&watched[0].fd);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    io_close(&watched[0].fd);
}

/* Returns the daemon's error, and sets `left` and `hooks` to that of taking the hooks out. */
static int leave(struct launch *launch, struct error *error, int *left, struct error *hooks)
{
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", json_text(launch->outcome, "root", ""));
    json_add_flag(params, "all", true);
    const char *answer;
    int rc = client_call(&launch->client, "detach", params, NULL, 0, error, &answer);
    cJSON_Delete(params);
    cJSON *ended = rc < 0 ? NULL : json_parse(answer);
    bool trusts_seccomp = launch->options->trusts_seccomp;
    *left = detach_process(launch->pid, trusts_seccomp, hooks);
    struct error last;
    if (detach_each(json_get(ended, "others"), trusts_seccomp, &last) < 0) {
        if (*left < 0)
            command_complain("%s", hooks->message);
        *left = error_set(hooks, -EIO, "%s", last.message);
    }
    cJSON_Delete(ended);
    return rc;
}

static int finish(struct launch *launch, struct error *error)
{
    int left;
    struct error hooks;
    int rc = leave(launch, error, &left, &hooks);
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

static int take_root(struct launch *launch, pid_t pid, struct error *error, cJSON *findings)
{
    struct host host;
    struct error cause;
    int rc = host_open(&host, pid, &cause);
    rc = rc < 0 || launch->options->trusts_seccomp ? rc : seccomp_check(&host, &cause);
    rc = rc < 0 ? refuse(pid, &cause, error) : launch_begin(launch, pid, error);
    if (rc == 0 && join_run(&host, launch, &cause, findings) < 0)
        rc = refuse(pid, &cause, error);
    host_close(&host);
    return rc;
}

/* Adds what process_tree_describe does to `descendants`. */
static int begin(struct launch *launch, pid_t pid, bool takes_tree, struct error *error,
                 cJSON *descendants)
{
    struct process_tree tree = {0};
    struct error walk;
    cJSON *ending = cJSON_CreateObject();
    json_add_flag(ending, "goes_on", true);
    cJSON *findings = json_add_array(ending, "findings");
    int rc = takes_tree ? process_tree_init(&tree, pid, error) : 0;
    rc = rc < 0 ? rc : take_root(launch, pid, error, findings);
    int walked = rc == 0 && takes_tree ? process_tree_take(&tree, launch, &walk, findings) : 0;
    io_close(&launch->hello_socket);
    rc = rc < 0 ? rc : launch_end(launch, ending, error);
    cJSON_Delete(ending);
    if (rc == 0 && (walked < 0 || !json_flag(launch->outcome, "profiled"))) {
        leave(launch, error, &(int){0}, &(struct error){0});
        rc = walked < 0 ? error_set(error, walked, "%s", walk.message)
                        : refuse(pid, &(struct error){"the daemon did not take it"}, error);
    }
    cJSON *running = rc == 0 && takes_tree ? ask_running(launch) : NULL;
    process_tree_describe(&tree, json_get(running, "sessions"), descendants);
    cJSON_Delete(running);
    process_tree_deinit(&tree);
    return rc;
}

static int check_options(const struct launch_options *options, struct error *error)
{
    if (!options->duration_ns)
        return error_set(error, -EINVAL, "--duration must be more than 0");
    if (options->summary && !launch_is_given(options->duration_ns))
        return error_set(error, -EINVAL, "--summary is written at the end, so it needs --duration");
    return 0;
}

static int attach(struct invocation *call, struct error *error)
{
    struct launch_options options = launch_options_read(call);
    int rc = check_options(&options, error);
    pid_t pid = rc < 0 ? rc : names_find_process(call->operands[0], error);
    if (pid < 0)
        return pid;
    uint64_t duration_ns = launch_number_or(options.duration_ns, 0);
    struct launch launch;
    cJSON *descendants = cJSON_CreateObject();
    rc = launch_init(&launch, &options, true, error);
    /* If this fails, only the programs that the process runs go without the agent. */
    if (rc == 0 && !options.no_children && preload_choose_path(launch.agent, error) < 0)
        command_complain("%s", error->message);
    interruption_catch();
    rc = rc < 0 ? rc : begin(&launch, pid, json_flag(call->params, "tree"), error, descendants);
    if (rc == 0 && !interruption_came() && (duration_ns || !call->as_json))
        complain_of_refusals(descendants);
    if (rc == 0 && (duration_ns || interruption_came())) {
        wait_out(&launch, clock_now_ns() + duration_ns);
        rc = finish(&launch, error);
        if (rc == 0 && !duration_ns)
            rc = error_set(error, -EINTR, "interrupted, and so detached from %d again", pid);
    } else if (rc == 0) {
        rc = announce(call, &launch, descendants, error);
    }
    cJSON_Delete(descendants);
    launch_deinit(&launch);
    return rc;
}

const struct command attach_command = {
    "attach", "PID|NAME", 1, 1, "Start profiling a running process", .run = attach};
