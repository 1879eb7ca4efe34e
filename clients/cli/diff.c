/* The command `diff`. */
#include "decode/query/diff.h"

#include "clients/cli/command.h"
#include "clients/cli/shot_operand.h"
#include "clients/rpc/fetch.h"
#include "common/strings.h"
#include "decode/report/text_diff.h"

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

static const cJSON *session_of(const cJSON *answer, const char *side)
{
    return json_get(json_get(answer, side), "session");
}

static int check_side(const cJSON *session, const char *operand, struct error *error)
{
    if (json_flag(session, "complete"))
        return 0;
    char causes[700] = "";
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(session, "warnings"))
        STRING_APPEND(causes, "; ", "%s", json_string(warning));
    return error_set(error, -EIO, "--fail-over cannot pass %.200s, which is incomplete: %s",
                     operand, causes);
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
    int rc = check_side(session_of(answer, "before"), call->operands[0], error);
    return rc < 0 ? rc : check_side(session_of(answer, "after"), call->operands[1], error);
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
