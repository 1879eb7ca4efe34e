/* The end of a run: its summary, and the verdicts of its steps. */
#include "clients/cli/answers.h"
#include "clients/cli/command.h"
#include "clients/cli/launch.h"
#include "common/files.h"

#include <stdlib.h>
#include <string.h>

enum { SUMMARY_ROWS = 3, SHOWN_UNPROFILED = 5, SHOWN_PEAK_RATIO = 20 };

static int prepare(struct launch *launch, struct error *error)
{
    (void)error;
    if (launch->options->summary)
        answers_ask(launch, "--summary", "report", cJSON_CreateObject());
    return 0;
}

const struct launch_step summary_step = {.prepare = prepare};

static int ask_report(struct client *client, const char *id, bool brief, struct error *error,
                      const char **report)
{
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", id);
    if (brief)
        json_add_u64(params, "limit", SUMMARY_ROWS);
    int rc = client_call(client, "report", params, NULL, 0, error, report);
    cJSON_Delete(params);
    return rc;
}

static void print_unprofiled(struct text *text, const cJSON *programs)
{
    uint64_t count = 0;
    const cJSON *program;
    cJSON_ArrayForEach (program, programs) {
        /* Without a cause, it may be one that has only just been started. */
        if (json_text(program, "cause", NULL) && count++ < SHOWN_UNPROFILED)
            text_line(text, "Not measured: %s, which %s", json_text(program, "name", ""),
                      json_text(program, "cause", ""));
    }
    if (count > SHOWN_UNPROFILED)
        text_line(text, "Not measured: %s",
                  figure_counted(count - SHOWN_UNPROFILED, "more program").text);
}

/* The run's own tables are of its peak, at which most of its programs were not running. */
static void print_program(struct client *client, const struct text *text, const cJSON *program)
{
    static const struct text_column columns[] = {{"BYTES", "peak_bytes", UNIT_BYTES}, {0}};
    const char *id = json_text(program, "heaviest", "");
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "target", id);
    json_add_text(params, "reports", "alloc");
    json_add_text(params, "sort", "peak_bytes");
    json_add_u64(params, "limit", SUMMARY_ROWS);
    const char *answer;
    cJSON *report = client_call(client, "report", params, NULL, 0, &(struct error){0}, &answer) == 0
                        ? json_parse(answer)
                        : NULL;
    const cJSON *alloc = json_get(report, "alloc");
    const cJSON *rows = json_get(json_get(alloc, "top"), "peak_bytes");
    if (cJSON_GetArraySize(rows)) {
        text_heading(text, "Held by %s (%s) at its own peak", json_text(program, "name", ""), id);
        text_table(text, NULL, rows, columns, json_u64(alloc, "peak_bytes", 0));
    }
    cJSON_Delete(report);
    cJSON_Delete(params);
}

static int print_summary_from(struct client *client, struct launch *launch, const char *root,
                              struct error *error)
{
    const char *target = json_text(launch->outcome, "target", root);
    const char *answer;
    bool as_json = launch->options->as_json;
    int rc = ask_report(client, target, !as_json, error, &answer);
    if (rc < 0 || as_json)
        return rc < 0 ? rc : fprintf(launch->out, "%s\n", answer) < 0;
    struct text text = command_text(launch->out);
    text.brief = true;
    cJSON *report = json_parse(answer);
    fputc('\n', launch->out);
    text_write_report(&text, report);
    const cJSON *programs = json_get(report, "programs");
    const cJSON *program;
    cJSON_ArrayForEach (program, programs) {
        if (programs->child->next &&
            json_u64(program, "peak_bytes", 0) >=
                json_u64(programs->child, "peak_bytes", 0) / SHOWN_PEAK_RATIO)
            print_program(client, &text, program);
    }
    cJSON_Delete(report);
    text_heading(&text, "More: tapline report %s --traces", target);
    uint64_t sessions = json_u64(launch->outcome, "session_count", 0);
    if (sessions > 1 && strcmp(target, root) == 0)
        text_line(&text, "The run had %s: tapline ps",
                  figure_counted(sessions - 1, "more session").text);
    print_unprofiled(&text, json_get(launch->outcome, "unprofiled"));
    return 0;
}

/* A forwarder has the run's sessions, but only the daemon upstream adds them up. */
static int print_summary(struct launch *launch, const char *root, struct error *error)
{
    if (!json_flag(launch->outcome, "target_is_upstream"))
        return print_summary_from(&launch->client, launch, root, error);
    struct client upstream;
    int rc = client_open(&upstream, launch->options->connect, CLIENT_NO_START, error);
    rc = rc < 0 ? rc : print_summary_from(&upstream, launch, root, error);
    client_close(&upstream);
    return rc;
}

struct list {
    FILE *stream;
    const char *separator;
};

static void write_item(const char *report, void *context)
{
    struct list *list = context;
    fprintf(list->stream, "%s%s", list->separator, report);
    list->separator = ",";
}

/* The report of the process that was named, with those of all the run's sessions in "reports". */
static int write_summary(struct launch *launch, const char *root, const char *path,
                         struct error *error)
{
    struct new_file file;
    const char *answer;
    int rc = ask_report(&launch->client, root, false, error, &answer);
    rc = rc < 0 ? rc : new_file_open(&file, path, error);
    if (rc < 0)
        return rc;
    fprintf(file.stream, "%.*s,\"reports\":[", (int)strlen(answer) - 1, answer);
    rc = answers_each(launch, "--summary", write_item, &(struct list){file.stream, ""}, error);
    char *unprofiled = cJSON_PrintUnformatted(json_get(launch->outcome, "unprofiled"));
    fprintf(file.stream, "],\"unprofiled\":%s}\n", unprofiled ? unprofiled : "null");
    free(unprofiled);
    return new_file_close(&file, rc == 0, error) < 0 ? -EIO : rc;
}

/* Every step has its say, and a fault that one has found counts before another's failure. */
static int weigh(int verdict, int rc, const struct error *error)
{
    if (rc < 0)
        command_complain("%s", error->message);
    return MAX(verdict, rc < 0 ? EXIT_FAILURE : rc);
}

int launch_conclude(struct launch *launch)
{
    struct error error;
    const char *root = json_text(launch->outcome, "root", NULL);
    const char *path = launch->options->summary;
    int verdict = 0;
    if (root && json_flag(launch->outcome, "profiled") && !launch->options->quiet &&
        print_summary(launch, root, &error) < 0) {
        command_complain("%s", error.message);
        /* It is all that an attach is for, while a run's status is its program's. */
        verdict = launch->settings.attached ? EXIT_FAILURE : 0;
    }
    if (json_flag(launch->outcome, "recording_failed"))
        verdict = EXIT_FAILURE;
    if (root && path)
        verdict = weigh(verdict, write_summary(launch, root, path, &error), &error);
    LIST_EACH (launch_steps, step) {
        if (step->judge)
            verdict = weigh(verdict, step->judge(launch, &error), &error);
    }
    return verdict;
}
