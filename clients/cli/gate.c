#include "clients/cli/gate.h"

#include "clients/cli/answers.h"
#include "clients/cli/command.h"

#include <fnmatch.h>
#include <math.h>

enum { SHOWN_CAUSES = 10, STANDARD_ERRORS = 3 };

struct tally {
    struct gate gate;
    bool has_fault;
    uint64_t unmeasured;
};

void gate_prepare(struct launch *launch, const char *option, const char *method, cJSON *params)
{
    launch->is_gated = true;
    answers_ask(launch, option, method, params);
}

bool gate_matches(const cJSON *glob, const cJSON *process)
{
    return !*json_string(glob) ||
           fnmatch(json_string(glob), json_text(process, "name", ""), 0) == 0;
}

static bool concerns(const struct gate *gate, const cJSON *process)
{
    const cJSON *glob;
    cJSON_ArrayForEach (glob, gate->globs) {
        if (gate_matches(glob, process))
            return true;
    }
    return !gate->globs;
}

static void lack(struct tally *tally, const struct error *cause)
{
    if (tally->unmeasured++ < SHOWN_CAUSES)
        command_complain("%s", cause->message);
}

static void judge_session(const char *text, void *context)
{
    struct tally *tally = context;
    struct error error;
    cJSON *answer = json_parse(text);
    int rc = !answer ? error_memory(&error)
             : concerns(&tally->gate, json_get(answer, "session"))
                 ? tally->gate.judge(answer, tally->gate.context, &error)
                 : 0;
    cJSON_Delete(answer);
    tally->has_fault |= rc == EXIT_GATE;
    if (rc < 0)
        lack(tally, &error);
}

int gate_check(struct launch *launch, struct gate gate, struct error *error)
{
    struct tally tally = {.gate = gate};
    if (answers_each(launch, gate.option, judge_session, &tally, error) < 0)
        lack(&tally, error);
    const cJSON *program;
    cJSON_ArrayForEach (program, json_get(launch->outcome, "unprofiled")) {
        if (!concerns(&gate, program) && !json_flag(program, "hides_descendants"))
            continue;
        error_format(error, 0, "%s cannot judge %s%s: it %s", gate.option,
                     json_text(program, "name", ""),
                     concerns(&gate, program) ? "" : ", or what that runs",
                     json_text(program, "cause", LAUNCH_UNKNOWN_CAUSE));
        lack(&tally, error);
    }
    if (tally.unmeasured > SHOWN_CAUSES)
        command_complain("and %s more", figure_count(tally.unmeasured - SHOWN_CAUSES).text);
    if (tally.has_fault)
        return EXIT_GATE;
    if (tally.unmeasured || json_text(launch->outcome, "trouble", NULL))
        return error_set(error, -EIO, "%s cannot pass a run that was not fully profiled",
                         gate.option);
    return 0;
}

/* Samples are a Poisson process over bytes. One more is assumed, since a heap may have none. */
struct gate_heap gate_heap(const cJSON *session, uint64_t bytes)
{
    double interval = (double)json_u64(session, "sample_bytes", 0);
    return (struct gate_heap){bytes, interval * ((double)bytes + interval)};
}

uint64_t gate_margin(struct gate_heap before, struct gate_heap after)
{
    return (uint64_t)fmin(STANDARD_ERRORS * sqrt(before.variance + after.variance), 0x1p63);
}

int gate_check_estimate(const char *option, struct gate_heap before, struct gate_heap after,
                        uint64_t allowed, struct error *error)
{
    uint64_t margin = gate_margin(before, after);
    if (!margin || (double)after.bytes - (double)before.bytes + (double)margin <= (double)allowed)
        return 0;
    return error_set(error, -EIO,
                     "%s cannot pass: allocations were sampled, so the heap may have grown by %s "
                     "more; sample more often",
                     option, figure_bytes(margin).text);
}
