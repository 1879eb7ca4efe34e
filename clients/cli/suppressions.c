/* The option --suppressions. The daemon gets the files' texts, and applies them to each scan. */
#include "clients/cli/suppressions.h"

#include "clients/cli/launch.h"
#include "decode/report/text/suppressions.h"
#include "decode/suppress/rules.h"
#include "protocol/rpc.h"

#include <stdlib.h>
#include <string.h>

/* Leaves room in the request for the other options. */
enum { MAX_SENT = RPC_MAX_REQUEST - (128 << 10) };

static int add_file(const char *path, struct error *error, cJSON *files)
{
    char *text;
    struct array rules = {0};
    int rc = rules_read_file(path, path, error, &text);
    rc = rc < 0 ? rc : rules_parse(text, path, error, &rules);
    if (rc == 0) {
        cJSON *file = json_add_object(files, NULL);
        json_add_text(file, "name", path);
        json_add_text(file, "text", text);
    }
    rules_deinit(&rules);
    free(text);
    return rc;
}

static int prepare(struct launch *launch, struct error *error)
{
    const cJSON *paths = launch->options->suppressions;
    if (!paths)
        return 0;
    cJSON *files = json_add_array(launch->request, "suppression_files");
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        int rc = add_file(json_string(path), error, files);
        if (rc < 0)
            return rc;
    }
    char *sent = cJSON_PrintUnformatted(files);
    size_t size = sent ? strlen(sent) : 0;
    free(sent);
    if (size > MAX_SENT)
        return error_set(error, -EINVAL,
                         "the files of --suppressions are too large together; the limit is %d KiB",
                         MAX_SENT >> 10);
    return size ? 0 : error_memory(error);
}

const struct launch_step suppressions_step = {.prepare = prepare};

void suppressions_tell(const cJSON *answer)
{
    const cJSON *session = json_get(answer, "session");
    if (!json_u64(answer, "suppressed_count", 0))
        return;
    command_complain("%s (%s) had %s suppressed", json_text(session, "name", ""),
                     json_text(session, "id", ""),
                     figure_amount(answer, "suppressed_", "block").text);
    struct text text = command_text(stderr);
    text_write_suppressions(&text, answer);
}
