/* The gate `run --max-peak`, which judges each process of the run. */
#include "clients/cli/launch.h"

OPTION(max_peak, "run", "max-peak", 0, OPTION_SIZE, "BYTES",
       "Exit with 23 if a process's heap ever held more");

static int prepare(struct launch *launch, struct error *error)
{
    if (!json_get(launch->params, "max_peak"))
        return 0;
    if (!json_get(launch->params, "gated"))
        json_add_flag(launch->params, "gated", true);
    if (launch->settings.mode & CLASS_ALLOC || json_flag(launch->params, "paused"))
        return 0;
    return error_set(error, -EINVAL, "--max-peak needs 'alloc' among the classes of --enable");
}

static int judge_report(const cJSON *report, uint64_t allowed, struct error *error)
{
    const cJSON *session = json_get(report, "session");
    const cJSON *alloc = json_get(report, "alloc");
    const char *id = json_text(session, "id", "");
    const char *name = json_text(session, "name", "");
    uint64_t peak = json_u64(alloc, "peak_bytes", JSON_UNKNOWN);
    if (peak != JSON_UNKNOWN && peak > allowed) {
        const cJSON *largest =
            cJSON_GetArrayItem(json_get(json_get(alloc, "top"), "peak_bytes"), 0);
        command_complain("the heap of %s (%s) peaked at %s bytes; --max-peak allows %s. %s held %s",
                         name, id, figure_count(peak).text, figure_count(allowed).text,
                         json_text(largest, "function", "Its largest site"),
                         figure_bytes(json_u64(largest, "peak_bytes", JSON_UNKNOWN)).text);
        return EXIT_GATE;
    }
    if (peak != JSON_UNKNOWN && json_flag(session, "complete"))
        return 0;
    return error_set(
        error, -EIO,
        "--max-peak cannot pass %s: its heap was not fully measured; see 'tapline report %s'", name,
        id);
}

static int judge_session(struct launch *launch, const char *id, struct error *error)
{
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", id);
    json_add_text(params, "reports", "alloc");
    json_add_text(params, "sort", "peak_bytes");
    json_add_u64(params, "limit", 1);
    const char *answer;
    int rc = client_call(&launch->client, "report", params, NULL, 0, error, &answer);
    cJSON_Delete(params);
    if (rc < 0)
        return rc;
    cJSON *report = json_parse(answer);
    rc = judge_report(report, json_u64(launch->params, "max_peak", 0), error);
    cJSON_Delete(report);
    return rc;
}

/* A peak that is known to be too high counts before one that is not known. */
static int judge(struct launch *launch, struct error *error)
{
    if (!json_get(launch->params, "max_peak"))
        return 0;
    int verdict = 0;
    if (json_text(launch->outcome, "trouble", NULL))
        verdict =
            error_set(error, -EIO, "--max-peak cannot pass a run that was not fully profiled");
    const cJSON *id;
    cJSON_ArrayForEach (id, json_get(launch->outcome, "sessions")) {
        int rc = judge_session(launch, cJSON_GetStringValue(id), error);
        verdict = rc && verdict != EXIT_GATE ? rc : verdict;
    }
    return verdict;
}

static const struct launch_step max_peak_step = {.prepare = prepare, .judge = judge};
REGISTER(launch_steps, max_peak_step);
