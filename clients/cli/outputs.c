#include "clients/cli/outputs.h"

#include "clients/symbols/search.h"
#include "common/files.h"
#include "common/program.h"
#include "decode/stream/input.h"

#include <unistd.h>

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* This spares every TARGET that is a file, however its name is spelled. */
int outputs_spare_recording(const char *option, const char *path, struct error *error)
{
    struct stat file;
    struct input input;
    if (is_stdout(path) || stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
        input_open(path, &(struct error){0}, &input) < 0)
        return 0;
    input_close(&input);
    return error_set(error, -EINVAL, "%.800s is a recording; give %s another name", path, option);
}

static const char *find_among(const cJSON *paths, const char *output)
{
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        if (files_collide(output, json_string(path)))
            return json_string(path);
    }
    return NULL;
}

static const char *find_input(const struct invocation *call, const char *output,
                              char program[PATH_MAX])
{
    if (program_find(call->operands[0], program) && files_collide(output, program))
        return program;
    for (int i = 1; i < call->operand_count; i++) {
        if (access(call->operands[i], F_OK) == 0 && files_collide(output, call->operands[i]))
            return call->operands[i];
    }
    if (files_collide(output, "/dev/stdin"))
        return "standard input";
    return find_among(json_get(call->params, "suppressions"), output);
}

static int spare_inputs(const struct command *command, const struct invocation *call,
                        const char *option, const char *path, struct error *error)
{
    char program[PATH_MAX];
    const char *input = command->runs_program ? find_input(call, path, program) : NULL;
    return input ? error_set(error, -EINVAL, "%s would replace %.800s, which the run reads", option,
                             input)
                 : 0;
}

static int spare_symbols(const struct invocation *call, struct error *error)
{
    const char *outputs[] = {call->out, json_text(call->params, "output", "-"),
                             json_text(call->params, "summary", "-")};
    for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
        if (is_stdout(outputs[i]))
            continue;
        ARRAY_EACH (&call->search->catalog.files, const struct catalog_file, file) {
            if (files_collide(outputs[i], file->path))
                return error_set(error, -EINVAL,
                                 "the output would replace %.800s, which --symbols reads",
                                 outputs[i]);
        }
    }
    return 0;
}

int outputs_check(const struct command *command, const struct invocation *call, struct error *error)
{
    const char *summary = json_text(call->params, "summary", "-");
    const char *output = json_text(call->params, "output", NULL);
    bool records = options_list_has("run attach", command->name);
    int rc = outputs_spare_recording("--out", call->out, error);
    rc = rc < 0 ? rc : spare_symbols(call, error);
    if (rc == 0 && output)
        rc = records ? spare_inputs(command, call, "-o", output, error)
                     : outputs_spare_recording("-o", output, error);
    if (rc < 0 || is_stdout(summary))
        return rc;
    if (output && files_collide(summary, output))
        return error_set(error, -EINVAL, "--summary and -o name one file, %.800s", summary);
    rc = outputs_spare_recording("--summary", summary, error);
    return rc < 0 ? rc : spare_inputs(command, call, "--summary", summary, error);
}
