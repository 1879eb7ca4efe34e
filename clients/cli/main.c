#include "clients/cli/command.h"
#include "clients/cli/outputs.h"
#include "clients/cli/symbols_option.h"
#include "clients/cli/witness.h"
#include "protocol/json_shortage.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

OPTION(help, "*", "help", 'h', OPTION_FLAG, NULL, "Show this text");

static void write_overview(FILE *out)
{
    fputs("Usage: tapline COMMAND [OPTIONS] [ARGUMENTS]\n\nA streaming profiler: exact, live and "
          "cheap.\n\n",
          out);
    LIST_EACH (commands, command) {
        if (!command->is_hidden)
            fprintf(out, "  %-14s%s\n", command->name, command->summary);
    }
    fputs("\nA TARGET is a session id (s3), a pid, a program's name or a recording.\n"
          "A SHOT is the id or name of a heapshot, which is a snapshot of the heap.\n"
          "'tapline COMMAND --help' lists a command's options; see also tapline(1).\n",
          out);
}

static int write_help(const struct command *command)
{
    printf("Usage: tapline %s [OPTIONS] %s\n\n%s.\n\n", command->name, command->operands,
           command->summary);
    options_write_help(stdout, command->name);
    return 0;
}

static int execute(const struct command *command, struct invocation *call, struct error *error)
{
    cJSON *connect = cJSON_DetachItemFromObject(call->params, "connect");
    cJSON *out = cJSON_DetachItemFromObject(call->params, "out");
    call->connect = cJSON_GetStringValue(connect);
    call->out = out ? json_string(out) : "-";
    call->as_json = json_flag(call->params, "json");
    cJSON_DeleteItemFromObject(call->params, "json");
    struct symbols_option symbols;
    int rc = symbols_option_open(&symbols, command, call, error);
    rc = rc < 0 ? rc : outputs_check(command, call, error);
    rc = rc < 0 ? rc : command->run(call, error);
    symbols_option_close(&symbols);
    cJSON_Delete(connect);
    cJSON_Delete(out);
    return rc;
}

static int invoke(const struct command *command, int argc, char **argv, cJSON *params,
                  struct error *error)
{
    int first = command->is_foreign ? 1
                                    : options_parse(command->name, argc, argv,
                                                    command->runs_program, error, params);
    if (first < 0)
        return first;
    if (json_flag(params, "help"))
        return write_help(command);
    struct invocation call = {.params = params, argv + first, argc - first};
    if (call.operand_count < command->min_operands || call.operand_count > command->max_operands)
        return error_set(error, -EINVAL, "too %s arguments; usage: tapline %s [OPTIONS] %s",
                         call.operand_count < command->min_operands ? "few" : "many", command->name,
                         command->operands);
    return execute(command, &call, error);
}

static int dispatch(int argc, char **argv, cJSON *params, struct error *error)
{
    const struct command *linked = argc ? command_find(basename(argv[0])) : NULL;
    if (linked && linked->is_foreign)
        return invoke(linked, argc, argv, params, error);

    /* Options that all commands take may also come before the command. */
    bool wants_version =
        argc > 1 && (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0);
    if (wants_version)
        return puts("tapline " TAPLINE_VERSION) < 0;
    int first = options_parse("tapline", argc, argv, true, error, params);
    if (first < 0)
        return first;
    bool wants_help = first < argc && strcmp(argv[first], "help") == 0;
    first += wants_help;
    if (first == argc) {
        wants_help |= json_flag(params, "help");
        write_overview(wants_help ? stdout : stderr);
        return wants_help ? 0 : EXIT_USAGE;
    }
    const struct command *command = command_find(argv[first]);
    if (!command)
        return error_set(error, -EINVAL, "'%s' is not a command; 'tapline --help' lists them",
                         argv[first]);
    if (wants_help)
        return invoke(command, 2, (char *[]){argv[first], "--help", NULL}, params, error);
    return invoke(command, argc - first, argv + first, params, error);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], WITNESS_OPTION) == 0)
        witness_serve();
    if (argc == 3 && strcmp(argv[1], DOWNLOAD_OPTION) == 0)
        download_serve(argv[2]);
    /* Keeps our sockets off closed standard descriptors. A program that we run finds them closed.
     */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/dev/null", O_RDWR | O_CLOEXEC);
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    json_count_shortages();
    cJSON *params = cJSON_CreateObject();
    struct error error;
    int status = dispatch(argc, argv, params, &error);
    cJSON_Delete(params);
    if (status == 0 && json_shortages())
        status = error_set(&error, -ENOMEM, "out of memory, so the output is not whole");
    if (status >= 0)
        return status;
    command_complain("%s", error.message);
    return status == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
