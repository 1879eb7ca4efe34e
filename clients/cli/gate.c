#include "clients/cli/gate.h"

#include "clients/cli/command.h"

void gate_prepare(struct launch *launch)
{
    if (!json_get(launch->params, "gated"))
        json_add_flag(launch->params, "gated", true);
}

int gate_check(struct launch *launch, struct gate gate, struct error *error)
{
    int verdict = 0;
    if (json_text(launch->outcome, "trouble", NULL))
        verdict =
            error_set(error, -EIO, "%s cannot pass a run that was not fully profiled", gate.option);
    const cJSON *id;
    cJSON_ArrayForEach (id, json_get(launch->outcome, "sessions")) {
        cJSON_DeleteItemFromObject(gate.params, "target");
        json_add_text(gate.params, "target", json_string(id));
        const char *result;
        int rc = client_call(&launch->client, gate.method, gate.params, NULL, 0, error, &result);
        cJSON *answer = rc < 0 ? NULL : json_parse(result);
        rc = rc < 0 ? rc : gate.judge(answer, gate.context, error);
        cJSON_Delete(answer);
        verdict = rc && verdict != EXIT_GATE ? rc : verdict;
    }
    cJSON_Delete(gate.params);
    return verdict;
}
