/*
 * The hidden command `complete WORD...`, which the shells' completions call with the words so far.
 * The first line says what else fits the last word: "files", "nothing", or "program N" where a
 * command line begins at word N. Each further line is CANDIDATE:DESCRIPTION.
 */
#include "clients/cli/command.h"
#include "clients/rpc/client.h"
#include "common/procfs/processes.h"
#include "common/strings.h"
#include "decode/report/export/export.h"
#include "decode/report/label.h"
#include "decode/report/process_tree.h"
#include "protocol/classes.h"

#include <inttypes.h>

enum { DESCRIPTION_COLUMNS = 80 };

/* A program chooses its own name, so one that a shell could take for syntax is not offered. */
static bool is_path(const char *kind)
{
    return strstr(kind, "FILE") || strstr(kind, "PATH") || strstr(kind, "TARGET");
}

static void offer(const char *typed, const char *candidate, const char *description)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,+-";
    if (string_starts_with(candidate, typed) && !candidate[strspn(candidate, plain)])
        printf("%s:%s\n", candidate, label_fit(description, DESCRIPTION_COLUMNS).text);
}

/* Completes the last item of a list such as "+cpu,lo". */
static void offer_classes(const char *typed)
{
    const char *comma = strrchr(typed, ',');
    const char *last = comma ? comma + 1 : typed;
    last += *last == '+' || *last == '-';
    for (size_t i = 0; i < class_count; i++) {
        char list[256];
        snprintf(list, sizeof list, "%.*s%s", (int)(last - typed), typed, class_table[i].name);
        offer(typed, list, "");
    }
}

static void offer_targets(const char *typed, const char *connect, bool only_runs)
{
    struct client client;
    struct error error;
    const char *result;
    bool answered = client_open(&client, connect, CLIENT_NO_START, &error) == 0 &&
                    client_call(&client, "ps", NULL, NULL, 0, &error, &result) == 0;
    cJSON *answer = answered ? json_parse(result) : NULL;
    const cJSON *session;
    const cJSON *run;
    cJSON_ArrayForEach (run, json_get(answer, "runs"))
        offer(typed, json_text(run, "id", ""),
              figure_counted(json_u64(run, "session_count", 0), "session").text);
    const cJSON *sessions = only_runs ? NULL : json_get(answer, "sessions");
    cJSON_ArrayForEach (session, sessions) {
        offer(typed, json_text(session, "id", ""), json_text(session, "command", ""));
        offer(typed, json_text(session, "name", ""), "");
    }
    cJSON_Delete(answer);
    client_close(&client);
}

static void offer_processes(const char *typed)
{
    struct array processes = {0};
    processes_list(&processes);
    ARRAY_EACH (&processes, const struct process, process) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", process->pid);
        const struct process *parent = processes_find(&processes, process->ppid);
        if (process_is_tapline(process))
            continue;
        if (*typed)
            offer(typed, pid, process->name);
        if (!parent || strcmp(parent->name, process->name) != 0)
            offer(typed, process->name, "");
    }
    array_deinit(&processes);
}

/* The option that `word` is, if the next word is its value. */
static const struct option_info *awaiting_value(const char *command, const char *word)
{
    const struct option_info *options[OPTIONS_MAX];
    for (size_t i = 0, count = options_of(command, options); i < count; i++) {
        const struct option_info *option = options[i];
        bool is_named =
            word[0] == '-' && (word[1] == '-' ? strcmp(word + 2, option->name) == 0
                                              : word[1] && word[1] == option->letter && !word[2]);
        if (is_named && option->help && option->type != OPTION_FLAG &&
            option->type != OPTION_OPTIONAL_TEXT)
            return option;
    }
    return NULL;
}

static void complete_value(const struct option_info *option, const char *typed, const char *connect)
{
    const char *kind = option->value_name;
    puts(is_path(kind) ? "files" : "nothing");
    if (strstr(kind, "TARGET"))
        offer_targets(typed, connect, false);
    if (strcmp(option->name, "enable") == 0)
        offer_classes(typed);
    for (size_t i = 0; strcmp(kind, "COLUMN") == 0 && i < PROCESS_COLUMNS; i++)
        offer(typed, process_tree_columns[i].field, "");
    LIST_EACH (export_formats, format) {
        if (strcmp(kind, "FORMAT") == 0)
            offer(typed, format->name, "");
    }
    LIST_EACH (metric_sources, source) {
        for (size_t i = 0; strcmp(kind, "FIELD") == 0 && i < metrics_count(source); i++)
            offer(typed, source->metrics[i].name, source->metrics[i].title);
    }
}

static void complete_option(const char *command, const char *typed)
{
    puts("nothing");
    const struct option_info *options[OPTIONS_MAX];
    for (size_t i = 0, count = options_of(command, options); i < count; i++) {
        const struct option_info *option = options[i];
        char word[64];
        snprintf(word, sizeof word, "--%s", option->name);
        if (option->help)
            offer(typed, word, option->help);
    }
}

static void complete_name(const char *typed)
{
    puts("nothing");
    LIST_EACH (commands, command) {
        if (!command->is_hidden)
            offer(typed, command->name, command->summary);
    }
}

/* Goes by the command's usage, such as "TARGET LIST", whose last word stands for all further. */
static void complete_operand(const struct command *command, int index, const char *typed,
                             const char *connect)
{
    const char *usage = command->operands;
    for (int i = 0; i < index && strchr(usage, ' '); i++)
        usage = strchr(usage, ' ') + 1;
    char kind[64];
    snprintf(kind, sizeof kind, "%.*s",
             index < command->max_operands ? (int)strcspn(usage, " ") : 0, usage);
    puts(is_path(kind) ? "files" : "nothing");
    if (strstr(kind, "TARGET") || strstr(kind, "RUN"))
        offer_targets(typed, connect, strstr(kind, "RUN"));
    if (strstr(kind, "PID"))
        offer_processes(typed);
    if (strstr(kind, "LIST"))
        offer_classes(typed);
}

static int complete(struct invocation *call, struct error *error)
{
    (void)error;
    char **words = call->operands;
    int last = call->operand_count - 1;
    const struct command *command = NULL;
    const struct option_info *awaiting = NULL;
    int operands = 0;
    for (int i = 0; i <= last; i++) {
        bool is_operand = !awaiting && words[i][0] != '-';
        if (command && command->runs_program &&
            (is_operand || (i < last && !strcmp(words[i], "--"))))
            return printf("program %d\n", i + 1 + !is_operand) < 0;
        if (i == last)
            break;
        if (awaiting && strcmp(awaiting->name, "connect") == 0)
            call->connect = words[i];
        operands += is_operand && command;
        command = is_operand && !command ? command_find(words[i]) : command;
        awaiting = awaiting ? NULL : awaiting_value(command ? command->name : "", words[i]);
    }
    if (awaiting)
        complete_value(awaiting, words[last], call->connect);
    else if (words[last][0] == '-')
        complete_option(command ? command->name : "", words[last]);
    else if (command)
        complete_operand(command, operands, words[last], call->connect);
    else
        complete_name(words[last]);
    return 0;
}

const struct command complete_command = {"complete",
                                         "WORD...",
                                         1,
                                         ANY_OPERANDS,
                                         "List the ways to complete the last word",
                                         complete,
                                         .is_foreign = true,
                                         .is_hidden = true};
