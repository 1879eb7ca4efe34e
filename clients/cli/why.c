/* The command `why`. */
#include "clients/cli/command.h"
#include "clients/cli/shot_operand.h"
#include "decode/report/text/heapshots.h"

enum { TEXT_LIMIT = 5 };

static int why(struct invocation *call, struct error *error)
{
    struct shot_operand operand = shot_operand_split(call->operands[0]);
    json_add_text(call->params, "target", operand.target);
    if (operand.shot && *operand.shot)
        json_add_text(call->params, "shot", operand.shot);
    json_add_text(call->params, "subject", call->operands[1]);
    if (!json_get(call->params, "limit") && !call->as_json)
        json_add_u64(call->params, "limit", TEXT_LIMIT);
    return command_ask(call, "why", text_write_why, error);
}

const struct command why_command = {"why", "TARGET[:SHOT] ADDR-OR-NAME",      2,
                                    2,     "Show what keeps something alive", .run = why};
