/* The end of a run: its summary, and the verdicts of its steps. */
#include "clients/cli/command.h"
#include "clients/cli/launch.h"
#include "common/files.h"

#include <string.h>

enum { SUMMARY_ROWS = 3 };

OPTION(quiet, "run attach", "quiet", 'q', OPTION_FLAG, NULL, "Print no summary");
OPTION(summary, "run attach", "summary", 0, OPTION_TEXT, "FILE", "Write the run's reports as JSON");

static int ask_report(struct launch *launch, const char *id, bool brief, struct error *error,
                      const char **report)
{
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", id);
    if (brief)
        json_add_u64(params, "limit", SUMMARY_ROWS);
    int rc = client_call(&launch->client, "report", params, NULL, 0, error, report);
    cJSON_Delete(params);
    return rc;
}

static int print_summary(struct launch *launch, const char *root, struct error *error)
{
    const char *answer;
    bool as_json = json_flag(launch->params, "json");
    int rc = ask_report(launch, root, !as_json, error, &answer);
    if (rc < 0 || as_json)
        return rc < 0 ? rc : fprintf(launch->out, "%s\n", answer) < 0;
    struct text text = command_text(launch->out);
    text.brief = true;
    cJSON *report = json_parse(answer);
    fputc('\n', launch->out);
    text_write_report(&text, report);
    cJSON_Delete(report);
    text_heading(&text, "More: tapline report %s --traces", root);
    int others = cJSON_GetArraySize(json_get(launch->outcome, "sessions")) - 1;
    if (others > 0)
        text_line(&text, "The run had %s: tapline ps",
                  figure_counted((uint64_t)others, "more session").text);
    return 0;
}

/* The report of the process that was named, with those of all the run's sessions in "reports". */
static int write_summary(struct launch *launch, const char *root, const char *path,
                         struct error *error)
{
    struct new_file file;
    const char *answer;
    int rc = ask_report(launch, root, false, error, &answer);
    rc = rc < 0 ? rc : new_file_open(&file, path, error);
    if (rc < 0)
        return rc;
    fprintf(file.stream, "%.*s,\"reports\":[", (int)strlen(answer) - 1, answer);
    const char *separator = "";
    const cJSON *id;
    cJSON_ArrayForEach (id, json_get(launch->outcome, "sessions")) {
        /* One that the quota has evicted already is left out. */
        if (ask_report(launch, cJSON_GetStringValue(id), false, error, &answer) == 0) {
            fprintf(file.stream, "%s%s", separator, answer);
            separator = ",";
        }
    }
    fputs("]}\n", file.stream);
    return new_file_close(&file, true, error);
}

int launch_conclude(struct launch *launch, struct error *error)
{
    const char *root = json_text(launch->outcome, "root", NULL);
    const char *path = json_text(launch->params, "summary", NULL);
    int rc = 0;
    if (root && json_flag(launch->outcome, "profiled") && !json_flag(launch->params, "quiet"))
        rc = print_summary(launch, root, error);
    if (rc >= 0 && root && path)
        rc = write_summary(launch, root, path, error);
    int verdict = 0;
    REGISTRY_EACH (launch_steps, step) {
        rc = rc < 0 || !step->judge ? rc : step->judge(launch, error);
        verdict = rc > 0 ? rc : verdict;
    }
    return rc < 0 ? rc : verdict;
}
