#include "clients/cli/command.h"
#include "clients/cli/outputs.h"
#include "clients/mprof-report/mprof.h"
#include "clients/rpc/target.h"
#include "common/files.h"
#include "common/workers.h"
#include "decode/profile/managed/objects.h"
#include "decode/profile/threads.h"
#include "decode/query/history/history.h"
#include "decode/query/load.h"
#include "decode/query/session.h"
#include "decode/report/scope.h"
#include "decode/stream/range.h"

#include <inttypes.h>
#include <stdlib.h>

struct reading {
    struct mprof *mprof;
    struct profile *profile;
};

static void list_event(const struct event *event)
{
    const struct kind_info *kind = &kind_table[event->kind];
    char fields[EVENT_MAX_FIELDS * sizeof(struct pointer_text) + 1] = "";
    char *end = fields;
    for (unsigned i = 0; i < kind->field_count; i++)
        end += sprintf(end, kind->address_mask >> i & 1 ? " 0x%" PRIx64 : " %" PRIu64,
                       event->field[i]);
    int size = kind->flags & KIND_TEXT ? (int)event->text_size : 0;
    mprof_print(stderr, "", "%" PRIu64 " thread %" PRIu32 " %s%s %.*s", event->time, event->thread,
                kind->name, fields, size, size ? event->text : "");
}

static void observe(void *context, const struct profile *profile, const struct event *events,
                    size_t count)
{
    (void)profile;
    struct mprof *mprof = context;
    for (size_t i = 0; mprof->options->lists_events && i < count; i++)
        list_event(&events[i]);
    tally_take(&mprof->tally, events, count);
}

static bool is_only_for_tally(unsigned kind)
{
    return kind == EVENT_GC_MOVE || tally_is_walk(kind);
}

/* Spares the profile the moves and the heap walks: no report here needs what it makes of them. */
static void take(void *context, const struct event *events, size_t count)
{
    const struct reading *reading = context;
    observe(reading->mprof, NULL, events, count);
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && !is_only_for_tally(events[end].kind);)
            end++;
        if (end > first)
            profile_apply(reading->profile, events + first, end - first);
    }
}

static void take_calls(void *context, uint32_t thread, const struct call_step *steps, size_t count)
{
    const struct reading *reading = context;
    calls_apply_steps(reading->profile, thread, steps, count);
}

static int load(struct mprof *mprof, struct target_file *file, struct mlpd_facts *facts,
                struct error *error, struct profile **out)
{
    if (file->input.format != &mlpd_format) {
        file->request.observe = observe;
        file->request.context = mprof;
        return load_profile(&file->input, &file->request, error, out);
    }
    struct reading reading = {mprof, *out = profile_create()};
    if (!reading.profile)
        return error_memory(error);
    reading.profile->objects->only_counts = true;
    mprof->facts = facts;
    struct mlpd_consumer consumer = {{take, &reading},
                                     mprof->options->lists_events ? NULL : take_calls};
    struct input_request request = file->request;
    request.workers = workers_create(workers_default_size(), workers_default_size());
    int rc = mlpd_read(&file->input, &request, consumer, error, facts);
    workers_destroy(request.workers);
    range_apply(&file->request, reading.profile);
    profile_settle(reading.profile);
    return rc;
}

/* The original's layout has no place for these. */
static void warn(const struct mprof_options *options, const char *name, const cJSON *session)
{
    struct scope scope = scope_of_session(session, true);
    if (*scope.text)
        command_complain("note: %s: %s", name, scope.text);
    if (options->thread)
        command_complain("note: %s: allocations, calls, samples, exceptions and monitors are of "
                         "thread 0x%" PRIx64 " only; the rest is of all threads",
                         name, options->thread);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(session, "warnings"))
        command_complain("warning: %s: %s", name,
                         cJSON_IsString(warning) ? warning->valuestring : "");
}

static void check_thread(const struct mprof *mprof, const char *name)
{
    for (size_t row = 0; row < THREADS_OTHERS; row++) {
        if (mprof_wants_thread(mprof, row))
            return;
    }
    command_complain("warning: %s has no thread %s among its first %d, so nothing was picked", name,
                     mprof_pointer(mprof->options->thread).text, THREADS_OTHERS - 1);
}

static int write_reports(const struct mprof_options *options, struct target_file *file, FILE *out,
                         struct error *error)
{
    struct mprof mprof = {options, .tally = {options->traces, .keeps_readings = options->verbose},
                          .out = out};
    struct mlpd_facts facts;
    struct profile *profile = NULL;
    int rc = load(&mprof, file, &facts, error, &profile);
    rc = rc < 0 ? rc : query_init(&mprof.query, profile, options->params, error);
    if (rc == 0) {
        for (const char *list = options->reports; *list;)
            mprof_next_report(&list)->write(&mprof);
        fflush(out);
        check_thread(&mprof, file->input.name);
        cJSON *session = cJSON_CreateObject();
        session_describe(profile, session);
        warn(options, file->input.name, session);
        cJSON_Delete(session);
    }
    if (mprof.query.out_of_memory || mprof.tally.out_of_memory)
        rc = error_memory(error);
    query_deinit(&mprof.query);
    tally_deinit(&mprof.tally);
    profile_destroy(profile);
    return rc;
}

/* Returns 1 if that is all there is to print. */
static int write_history(const struct mprof_options *options, const struct target_file *file,
                         FILE *out, struct error *error)
{
    bool tracks = json_get(options->params, "track");
    if (!tracks && !json_get(options->params, "find"))
        return 0;
    cJSON *answer = cJSON_CreateObject();
    int rc = history_answer(&file->input, file->request, options->params, error, answer);
    rc = rc < 0 ? rc : mprof_write_history(out, options, answer) || tracks;
    if (rc > 0)
        warn(options, file->input.name, json_get(answer, "session"));
    cJSON_Delete(answer);
    return rc;
}

static int report(const struct mprof_options *options, struct error *error)
{
    /* Here any name is a file's, even that of a session or a program. */
    bool is_plain = !strchr(options->path, '/') && strcmp(options->path, "-") != 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", is_plain ? "./" : "", options->path);
    struct target_file file;
    int rc = target_open_file(path, options->params, error, &file);
    if (rc < 0)
        return rc;
    struct new_file out;
    rc = outputs_spare_recording("--out", options->out, error);
    rc = rc < 0 ? rc : new_file_open(&out, options->out, error);
    if (rc == 0) {
        rc = write_history(options, &file, out.stream, error);
        rc = rc != 0 ? rc : write_reports(options, &file, out.stream, error);
        int closed = new_file_close(&out, rc >= 0, rc >= 0 ? error : &(struct error){""});
        rc = rc < 0 ? rc : closed;
    }
    input_close(&file.input);
    return rc;
}

static int run(struct invocation *call, struct error *error)
{
    struct mprof_options options = {.params = call->params};
    int rc = mprof_read_options(call->operand_count + 1, call->operands - 1, error, &options);
    if (rc == 0 && options.wants_help)
        mprof_write_help(stdout);
    if (rc < 0 || options.wants_help)
        return rc;
    json_add_flag(options.params, "wrappers", true);
    json_add_u64(options.params, "limit", 0);
    json_add_u64(options.params, "maxframes", options.traces ? options.max_frames : 1);
    return report(&options, error);
}

const struct command mprof_report_command = {"mprof-report",
                                             "FILE",
                                             0,
                                             ANY_OPERANDS,
                                             "Print a file as Mono's mprof-report does",
                                             .run = run,
                                             .is_foreign = true};
