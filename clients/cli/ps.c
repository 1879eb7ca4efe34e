/* The command `ps`. */
#include "clients/cli/command.h"
#include "clients/rpc/target.h"
#include "common/strings.h"
#include "decode/query/session.h"
#include "decode/report/text/process_list.h"
#include "decode/report/text/session.h"

#include <stdlib.h>

OPTION(ps_sort, "ps", "sort", 0, OPTION_TEXT, "COLUMN",
       "The highest first, by a field such as peak_bytes");
OPTION(ps_all, "ps", "all", 'a', OPTION_FLAG, NULL,
       "Give each process a row, even if it is like others");

static int read_sort(const char *field, struct error *error, const struct text_column **out)
{
    char known[128] = "";
    for (const struct text_column *column = process_tree_columns; field && column->title;
         column++) {
        *out = column;
        if (strcmp(column->field, field) == 0)
            return 0;
        STRING_APPEND(known, ", ", "%s", column->field);
    }
    return field ? error_set(error, -EINVAL, "ps cannot sort by '%.100s'; choose from %s", field,
                             known)
                 : 0;
}

/* Returns 1 if the list is a file's, 0 if it is the daemon's, or an error. */
static int fetch(const struct invocation *call, struct error *error, char **answer)
{
    const char *operand = call->operand_count ? call->operands[0] : NULL;
    struct target_file file = {.request = INPUT_WHOLE};
    int rc = target_open_file(operand, NULL, error, &file);
    if (rc == 0 && operand && session_parse_id(operand))
        return error_set(error, -EINVAL,
                         "ps takes a run or a recording; 'tapline report %s' shows a session",
                         operand);
    if (rc == 0 && operand && !session_parse_run_id(operand))
        rc = input_open(operand, error, &file.input) ?: 1;
    if (rc < 0)
        return rc;
    cJSON *object = cJSON_CreateObject();
    if (rc == 0) {
        if (operand)
            json_add_text(object, "run", operand);
        rc = target_ask_daemon(call->connect, "ps", object, error, answer);
        cJSON_Delete(object);
        return rc;
    }
    rc = target_list_file(&file, error, object);
    input_close(&file.input);
    return target_give_answer(rc, object, error, answer) ?: 1;
}

struct entry {
    cJSON *session;
    double value; /* negative if it was not measured */
    size_t place;
};

static int by_value(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return COMPARE(b->value, a->value) ?: COMPARE(a->place, b->place);
}

static int print_json(cJSON *list, const struct text_column *sort, struct error *error)
{
    cJSON *sessions = json_get(list, "sessions");
    struct array entries = {0};
    if (!array_reserve(&entries, sizeof(struct entry), (size_t)cJSON_GetArraySize(sessions) + 1))
        return error_memory(error);
    while (sessions && sessions->child) {
        const cJSON *value = json_get(sessions->child, sort->field);
        struct entry entry = {cJSON_DetachItemFromArray(sessions, 0),
                              cJSON_IsNumber(value) ? value->valuedouble : -1, entries.count};
        array_append(&entries, sizeof entry, &entry, 1);
    }
    array_sort(&entries, sizeof(struct entry), by_value);
    ARRAY_EACH (&entries, const struct entry, entry)
        json_add(sessions, NULL, entry->session);
    array_deinit(&entries);
    char *text = cJSON_PrintUnformatted(json_keep_integers(list));
    int rc = text ? 0 : error_memory(error);
    if (text)
        puts(text);
    free(text);
    return rc;
}

/* A cut is told of in every session, and may have taken others with it. */
static void write_file_warnings(const struct text *text, const cJSON *list)
{
    const cJSON *session;
    cJSON_ArrayForEach (session, json_get(list, "sessions")) {
        if (!json_flag(session, "complete")) {
            text_line(text, "Of %s:", json_text(session, "id", ""));
            text_write_warnings(text, session);
            return;
        }
    }
}

static int print_text(const cJSON *list, const struct process_tree *tree, bool is_file,
                      struct error *error)
{
    struct text text = command_text(stdout);
    if (!text_write_process_list(&text, list, tree))
        return error_memory(error);
    if (is_file)
        write_file_warnings(&text, list);
    return 0;
}

static int ps(struct invocation *call, struct error *error)
{
    struct process_tree tree = {.unfolds_all = json_flag(call->params, "all")};
    char *answer;
    int rc = read_sort(json_text(call->params, "sort", NULL), error, &tree.sort);
    rc = rc < 0 ? rc : fetch(call, error, &answer);
    if (rc < 0)
        return rc;
    if (call->as_json && !tree.sort)
        return command_print(call, answer, NULL, error);
    cJSON *list = json_parse(answer);
    free(answer);
    rc = !list           ? error_memory(error)
         : call->as_json ? print_json(list, tree.sort, error)
                         : print_text(list, &tree, rc == 1, error);
    cJSON_Delete(list);
    return rc;
}

const struct command ps_command = {
    "ps",     "[RUN|FILE]", 0, 1, "List the processes of the daemon's runs, or of a recording",
    .run = ps};
