/* The commands that steer sessions: `rm`, `enable` and `disable`. */
#include "clients/cli/command.h"
#include "common/strings.h"
#include "decode/report/text/session.h"

static void write_removed(const struct text *text, const cJSON *answer)
{
    text_line(text, "Removed %s.", json_text(answer, "removed", ""));
}

static int remove_sessions(struct invocation *call, struct error *error)
{
    int rc = 0;
    for (; rc == 0 && call->operand_count; call->operands++, call->operand_count--) {
        cJSON_DeleteItemFromObject(call->params, "target");
        command_take_target(call);
        rc = command_ask_daemon(call, "rm", write_removed, error);
    }
    return rc;
}

static void write_enabled(const struct text *text, const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    char classes[256] = "";
    const cJSON *name;
    cJSON_ArrayForEach (name, json_get(session, "enabled"))
        STRING_APPEND(classes, ", ", "%s", json_string(name));
    text_line(text, "%s now records %s.", json_text(session, "id", ""),
              classes[0] ? classes : "nothing");
    text_write_warnings(text, session);
}

static int switch_classes(const char *method, struct invocation *call, struct error *error)
{
    command_take_target(call);
    json_add_text(call->params, "classes", call->operands[1]);
    return command_ask_daemon(call, method, write_enabled, error);
}

static int enable(struct invocation *call, struct error *error)
{
    return switch_classes("enable", call, error);
}

static int disable(struct invocation *call, struct error *error)
{
    return switch_classes("disable", call, error);
}

const struct command enable_command = {
    "enable", "TARGET LIST", 2, 2, "Start recording some classes of events", .run = enable};
const struct command disable_command = {
    "disable", "TARGET LIST", 2, 2, "Stop recording some classes of events", .run = disable};
const struct command rm_command = {
    "rm", "TARGET...", 1, ANY_OPERANDS, "Remove sessions that have ended", .run = remove_sessions};
