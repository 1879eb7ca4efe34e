#include "clients/rpc/target.h"

#include "clients/rpc/client.h"
#include "clients/rpc/progress.h"
#include "decode/profile/process.h"
#include "decode/query/listing.h"
#include "decode/query/load.h"
#include "decode/query/session.h"
#include "protocol/options.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

OPTION(time, "report export", "time", 0, OPTION_TEXT, "FROM-TO",
       "Only these seconds of a recording");

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static int read_time(const char *text, struct error *error, struct input_request *request)
{
    request->has_range = true;
    char from[64];
    const char *dash = strchr(text, '-');
    snprintf(from, sizeof from, "%.*s", dash ? (int)(dash - text) : 0, text);
    if (dash && (!from[0] || options_parse_seconds(from, &request->from_ns)) &&
        (!dash[1] || options_parse_seconds(dash + 1, &request->to_ns)) &&
        request->from_ns <= request->to_ns)
        return 0;
    return error_set(error, -EINVAL,
                     "--time takes seconds as FROM-TO, such as 2-3.5, 10- or -4, not '%s'", text);
}

int target_open_file(const char *target, const cJSON *params, struct error *error,
                     struct target_file *out)
{
    if (!target)
        return 0;
    out->request = INPUT_WHOLE;
    out->request.progress = progress_show;
    snprintf(out->path, sizeof out->path, "%s", target);
    char *mark = strrchr(out->path, '#');
    if (mark && access(out->path, F_OK) < 0) {
        char *end;
        uint64_t id = strtoull(mark + 1 + (mark[1] == 's'), &end, 10);
        out->request.is_run = strcmp(mark, "#run") == 0 || session_parse_run_id(mark + 1);
        if ((id && !*end) || out->request.is_run) {
            out->request.session = id;
            *mark = '\0';
        }
    }
    const char *path = out->path;
    bool must_be_file = strchr(path, '/') || strcmp(path, "-") == 0 || out->request.session ||
                        out->request.is_run || ends_with(path, ".tap") ||
                        ends_with(path, ".mlpd") || ends_with(path, ".gz");
    /* A program's name is often that of a file here as well: the program. */
    struct stat file;
    if (!must_be_file &&
        (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || file.st_mode & S_IXUSR))
        return 0;
    const char *time = json_text(params, "time", NULL);
    int rc = time ? read_time(time, error, &out->request) : 0;
    if (rc < 0)
        return rc;
    rc = input_open(path, error, &out->input);
    return rc == 0 ? 1 : must_be_file ? rc : 0;
}

struct entry {
    uint64_t id;
    cJSON *object;
};

struct listing {
    struct array entries;
    uint64_t run_id;
    bool is_short_of_memory;
};

static void list_session(void *context, struct profile *profile)
{
    struct listing *listing = context;
    struct entry *entry = ARRAY_PUSH(&listing->entries, struct entry);
    listing->is_short_of_memory |= !entry;
    if (!entry)
        return;
    *entry = (struct entry){profile->process->row.id, cJSON_CreateObject()};
    listing_describe(profile, entry->object);
    listing->run_id = listing->run_id ?: profile->process->row.run_id;
}

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->id, ((const struct entry *)b)->id);
}

int target_list_file(const struct target_file *file, struct error *error, cJSON *out)
{
    const struct input *input = &file->input;
    struct input_request request = INPUT_WHOLE;
    request.progress = file->request.progress;
    struct listing listing = {0};
    struct profile *only = NULL;
    int rc = input->format->each
                 ? input->format->each(input, &request, error, list_session, &listing)
                 : load_profile(input, &request, error, &only);
    if (only)
        list_session(&listing, only);
    profile_destroy(only);
    array_sort(&listing.entries, sizeof(struct entry), by_id);
    cJSON *sessions = json_add_array(out, "sessions");
    ARRAY_EACH (&listing.entries, const struct entry, entry)
        json_add(sessions, NULL, entry->object);
    cJSON *run = json_add_object(json_add_array(out, "runs"), NULL);
    session_add_run_id(run, "id", listing.run_id);
    json_add_u64(run, "session_count", listing.entries.count);
    array_deinit(&listing.entries);
    return rc == 0 && listing.is_short_of_memory ? error_memory(error) : rc;
}

int target_give_answer(int rc, cJSON *result, struct error *error, char **answer)
{
    if (rc == 0 && !(*answer = cJSON_PrintUnformatted(result)))
        rc = error_memory(error);
    cJSON_Delete(result);
    return rc;
}

static int ask_daemon(const char *connect, const char *method, const cJSON *params,
                      struct error *error, char **answer)
{
    struct client client;
    const char *result;
    int rc = client_open(&client, connect, CLIENT_START, error);
    rc = rc < 0 ? rc : client_call(&client, method, params, NULL, 0, error, &result);
    if (rc == 0 && !(*answer = strdup(result)))
        rc = error_memory(error);
    client_close(&client);
    return rc;
}

int target_ask_daemon(const char *connect, const char *method, const cJSON *params,
                      struct error *error, char **answer)
{
    struct target_file file;
    if (target_open_file(json_text(params, "target", NULL), NULL, error, &file) <= 0)
        return ask_daemon(connect, method, params, error, answer);
    input_close(&file.input);
    return error_set(
        error, -EIO,
        "%.500s is a file, and '%s' needs a session of the daemon; 'tapline ps' lists them",
        file.path, method);
}
