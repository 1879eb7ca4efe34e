/* The command `detach`. */
#include "clients/attach/detach.h"

#include "clients/attach/inject.h"
#include "clients/attach/interruption.h"
#include "clients/attach/seccomp.h"
#include "clients/rpc/target.h"
#include "decode/query/session.h"

#include <stdlib.h>

OPTION(detach_all, "detach", "all", 0, OPTION_FLAG, NULL,
       "Detach from every process of the target's attach");

int detach_process(pid_t pid, bool trusts_seccomp, struct error *error)
{
    struct host host;
    struct error cause;
    int rc = host_open(&host, pid, &cause);
    /* The pid may be another process's by now. */
    if (host.mappings.count && !host_has_agent(&host))
        rc = -ESRCH;
    rc = rc < 0 || trusts_seccomp ? rc : seccomp_check(&host, &cause);
    rc = rc < 0 ? rc : inject_leave(&host, &cause);
    host_close(&host);
    if (rc == 0 || rc == -ESRCH || rc == -ESTALE)
        return 0;
    return error_set(error, -EIO,
                     "recording has stopped, but the calls of %d still pass through the idle agent "
                     "until another 'tapline detach %d': %.800s",
                     pid, pid, cause.message);
}

static bool is_over(const cJSON *session)
{
    return json_is(session, "state", "detached") || json_is(session, "state", "lost");
}

/* `rc` is the result so far. An earlier failure is told before this one replaces it. */
static int detach_next(int rc, const cJSON *session, bool trusts_seccomp, struct error *error)
{
    struct error next;
    if (!is_over(session) ||
        detach_process((pid_t)json_u64(session, "pid", 0), trusts_seccomp, &next) == 0)
        return rc;
    if (rc < 0)
        command_complain("%s", error->message);
    *error = next;
    return -EIO;
}

int detach_each(const cJSON *sessions, bool trusts_seccomp, struct error *error)
{
    int rc = 0;
    const cJSON *session;
    cJSON_ArrayForEach (session, sessions)
        rc = detach_next(rc, session, trusts_seccomp, error);
    return rc;
}

static size_t count_in_state(const cJSON *sessions, const char *state)
{
    size_t count = 0;
    const cJSON *session;
    cJSON_ArrayForEach (session, sessions)
        count += json_is(session, "state", state);
    return count;
}

static void write_detached(const struct text *text, const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    const char *id = json_text(session, "id", "");
    bool lives = !json_flag(session, "replaced") && !json_is(session, "state", "exited") &&
                 !json_is(session, "state", "killed");
    size_t running = count_in_state(json_get(answer, "others"), "running");
    size_t detached = count_in_state(json_get(answer, "others"), "detached");
    const char *run = json_text(session, "run", id);
    text_line(text, "%s %s (pid %d). Its figures: tapline report %s",
              lives ? "Detached from" : "Nothing is left of", json_text(session, "name", ""),
              (int)json_u64(session, "pid", 0), id);
    if (running)
        text_line(text, "The attach goes on in %zu more %s: tapline detach --all %s", running,
                  running == 1 ? "process" : "processes", id);
    else if (detached)
        text_line(text, "The attach has also ended in %zu more %s: tapline report %s", detached,
                  detached == 1 ? "process" : "processes", run);
}

static int detach(struct invocation *call, struct error *error)
{
    interruption_catch();
    command_take_target(call);
    bool is_of_run = !call->operand_count || session_parse_run_id(call->operands[0]);
    if (is_of_run && !json_get(call->params, "all"))
        json_add_flag(call->params, "all", true);
    char *answer;
    int rc = target_ask_daemon(call->connect, "detach", call->params, error, &answer);
    if (rc < 0)
        return rc;
    bool trusts_seccomp = json_flag(call->params, "trust_seccomp");
    cJSON *parsed = json_parse(answer);
    rc = detach_next(0, json_get(parsed, "session"), trusts_seccomp, error);
    const cJSON *others = json_flag(call->params, "all") ? json_get(parsed, "others") : NULL;
    const cJSON *other;
    cJSON_ArrayForEach (other, others)
        rc = detach_next(rc, other, trusts_seccomp, error);
    cJSON_Delete(parsed);
    if (rc == 0)
        return command_print(call, answer, write_detached, error);
    free(answer);
    return rc;
}

const struct command detach_command = {
    "detach", "[TARGET]", 0, 1, "Stop profiling an attached process", .run = detach};
