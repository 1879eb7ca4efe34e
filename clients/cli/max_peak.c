/* The gate `run --max-peak`, which judges each process of the run. */
#include "clients/cli/gate.h"

static int prepare(struct launch *launch, struct error *error)
{
    if (!launch_is_given(launch->options->max_peak_bytes))
        return 0;
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "reports", "alloc");
    json_add_text(params, "sort", "peak_bytes");
    json_add_u64(params, "limit", 1);
    gate_prepare(launch, "--max-peak", "report", params);
    if (launch->settings.mode & CLASS_ALLOC || launch->options->paused)
        return 0;
    return error_set(error, -EINVAL, "--max-peak needs 'alloc' among the classes of --enable");
}

static int judge_report(const cJSON *report, void *limit, struct error *error)
{
    uint64_t allowed = *(const uint64_t *)limit;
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
                         figure_bytes_in(largest, "peak_bytes").text);
        return EXIT_GATE;
    }
    if (json_is(session, "state", "running"))
        return error_set(error, -EIO, "--max-peak cannot pass %s (%s): it is still running", name,
                         id);
    if (json_u64(session, "sampled_from_ns", JSON_UNKNOWN) != JSON_UNKNOWN)
        return error_set(
            error, -EIO,
            "--max-peak cannot pass %s (%s): it went on sampled, to keep to --max-stall-share",
            name, id);
    if (peak != JSON_UNKNOWN && json_flag(session, "complete"))
        return gate_check_estimate("--max-peak", (struct gate_heap){0}, gate_heap(session, peak),
                                   allowed, error);
    const char *warning = json_string(cJSON_GetArrayItem(json_get(session, "warnings"), 0));
    return error_set(error, -EIO,
                     "--max-peak cannot pass %s (%s): its heap was not fully measured%s%s", name,
                     id, *warning ? "; " : "", warning);
}

static int judge(struct launch *launch, struct error *error)
{
    if (!launch_is_given(launch->options->max_peak_bytes))
        return 0;
    return gate_check(launch,
                      (struct gate){"--max-peak", NULL, judge_report,
                                    &(uint64_t){launch->options->max_peak_bytes}},
                      error);
}

const struct launch_step max_peak_step = {.prepare = prepare, .judge = judge};
