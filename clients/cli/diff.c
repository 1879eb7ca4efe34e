/* The command `diff`. */
#include "decode/query/diff.h"

#include "clients/cli/command.h"
#include "clients/cli/shot_operand.h"
#include "clients/rpc/fetch.h"
#include "common/strings.h"
#include "decode/query/session.h"
#include "decode/report/text_diff.h"

#include <math.h>

enum { STANDARD_ERRORS = 3 };

OPTION(fail_over, "diff", "fail-over", 0, OPTION_SIZE, "BYTES",
       "Exit with 23 if the heap grew by more");

static int compare(const struct invocation *call, struct error *error, cJSON *out)
{
    struct shot_operand before = shot_operand_split(call->operands[0]);
    struct shot_operand after = shot_operand_split(call->operands[1]);
    struct profile *first = NULL;
    struct profile *second = NULL;
    int rc = fetch_profile(before.target, call->params, error, &first);
    if (rc == 0 && strcmp(before.target, after.target) != 0)
        rc = fetch_profile(after.target, call->params, error, &second);
    if (rc == 0)
        rc = diff_answer((struct diff_side){first, before.shot},
                         (struct diff_side){second ? second : first, after.shot}, call->params,
                         error, out);
    profile_destroy(first);
    profile_destroy(second);
    return rc;
}

static int check_side(const cJSON *side, const char *operand, struct error *error)
{
    const cJSON *session = json_get(side, "session");
    struct shot_operand parts = shot_operand_split(operand);
    bool names_session = strchr(operand, '#') || session_parse_id(parts.target);
    /* A file's main session is its last, unless the program that came next has none. */
    if (json_flag(session, "replaced") && !names_session && !json_u64(side, "heapshot", 0))
        return error_set(error, -EIO,
                         "--fail-over cannot pass %.200s: %.200s ran exec, and what it became was "
                         "not profiled",
                         operand, json_text(session, "name", ""));
    if (json_flag(session, "complete"))
        return 0;
    char causes[700] = "";
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(session, "warnings"))
        STRING_APPEND(causes, "; ", "%s", json_string(warning));
    return error_set(error, -EIO, "--fail-over cannot pass %.200s, which is incomplete: %s",
                     operand, causes);
}

/* Samples are a Poisson process over bytes. One more is assumed, since a heap may have none. */
static double variance(const cJSON *side, uint64_t bytes)
{
    double interval = (double)json_u64(json_get(side, "session"), "sample_bytes", 0);
    return interval * ((double)bytes + interval);
}

static int check_estimate(const cJSON *answer, uint64_t allowed, struct error *error)
{
    uint64_t before = json_u64(answer, "before_bytes", 0);
    uint64_t after = json_u64(answer, "after_bytes", 0);
    double margin = STANDARD_ERRORS * sqrt(variance(json_get(answer, "before"), before) +
                                           variance(json_get(answer, "after"), after));
    if (margin <= 0)
        return 0;
    struct figure doubt = figure_bytes((uint64_t)fmin(margin, 0x1p63));
    if ((double)after - (double)before + margin > (double)allowed)
        return error_set(error, -EIO,
                         "--fail-over cannot pass: allocations were sampled, so the heap may have "
                         "grown by %s more; sample more often",
                         doubt.text);
    command_complain("allocations were sampled, so --fail-over passes an estimate, within %s",
                     doubt.text);
    return 0;
}

static int judge(const struct invocation *call, const cJSON *answer, struct error *error)
{
    uint64_t allowed = json_u64(call->params, "fail_over", 0);
    uint64_t before = json_u64(answer, "before_bytes", 0);
    uint64_t after = json_u64(answer, "after_bytes", 0);
    if (after > before && after - before > allowed) {
        command_complain("the heap grew by %s bytes; --fail-over allows %s",
                         figure_count(after - before).text, figure_count(allowed).text);
        return EXIT_GATE;
    }
    int rc = check_side(json_get(answer, "before"), call->operands[0], error);
    rc = rc < 0 ? rc : check_side(json_get(answer, "after"), call->operands[1], error);
    if (rc == 0 && json_text(answer, "warning", NULL))
        rc =
            error_set(error, -EIO, "--fail-over cannot pass: %s", json_text(answer, "warning", ""));
    return rc < 0 ? rc : check_estimate(answer, allowed, error);
}

static int diff(struct invocation *call, struct error *error)
{
    cJSON *answer = cJSON_CreateObject();
    int rc = compare(call, error, answer);
    if (rc == 0) {
        char *text = cJSON_PrintUnformatted(answer);
        rc = text ? command_print(call, text, text_write_diff, error) : error_memory(error);
    }
    if (rc == 0 && json_get(call->params, "fail_over"))
        rc = judge(call, answer, error);
    cJSON_Delete(answer);
    return rc;
}

COMMAND(diff, "diff", 62, "TARGET[:SHOT] TARGET[:SHOT]", 2, 2,
        "Show what grew between two heapshots or two runs", .run = diff);
