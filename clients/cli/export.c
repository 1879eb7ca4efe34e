/* The command `export`. The client writes the file itself, wherever the session is. */

#include "decode/report/export/export.h"
#include "clients/cli/command.h"
#include "clients/cli/shot_operand.h"
#include "clients/rpc/fetch.h"
#include "common/files.h"
#include "decode/query/session.h"

#include <fnmatch.h>
#include <unistd.h>

OPTION(format, "export", "format", 'f', OPTION_TEXT, "FORMAT",
       "Such as pprof, flamegraph or html; else by FILE's name");
OPTION(metric, "export", "metric", 0, OPTION_TEXT, "FIELD", "What to show, such as live_bytes");
OPTION(base, "export", "base", 0, OPTION_TEXT, "TARGET[:SHOT]", "Show the change since this one");
OPTION(export_output, "export", "output", 'o', OPTION_TEXT, "FILE",
       "Write to this file, not to standard output");

static int write_file(const struct export_format *format, struct export_input shown,
                      struct export_input base, const cJSON *params, struct error *error)
{
    struct new_file file;
    int rc = new_file_open(&file, json_text(params, "output", "-"), error);
    if (rc < 0)
        return rc;
    struct scope unsaid;
    rc = export_write(format, shown, base, params, file.stream, error, &unsaid);
    int closed = new_file_close(&file, rc == 0, error);
    if (rc == 0 && closed == 0 && *unsaid.text)
        command_complain("note: %s", unsaid.text);
    return rc < 0 ? rc : closed;
}

/* Most formats have no place for what a report would say of its figures. */
static void pass_on_warnings(const struct profile *profile)
{
    cJSON *session = cJSON_CreateObject();
    session_describe(profile, session);
    command_pass_on_warnings(session);
    if (json_u64(session, "sample_bytes", 0))
        command_complain("allocations were sampled, so their figures are estimates");
    cJSON_Delete(session);
}

static int run_export(struct invocation *call, struct error *error)
{
    command_take_target(call);
    const cJSON *params = call->params;
    const char *path = json_text(params, "output", "-");
    const struct export_format *format;
    int rc = export_find(json_text(params, "format", NULL), path, error, &format);
    if (rc < 0)
        return rc;
    /* As when the name after -o was forgotten, and the TARGET has taken its place. */
    if (fnmatch("*.@(tap|mlpd|mlpd.gz)", path, FNM_EXTMATCH) == 0)
        return error_set(error, -EINVAL, "%s is named like a recording; give -o another name",
                         path);
    if (format->flags & EXPORT_BINARY && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL, "%s is not text; name a file with -o", format->name);

    struct shot_operand target = shot_operand_split(json_text(params, "target", ""));
    struct shot_operand earlier = shot_operand_split(json_text(params, "base", ""));
    struct profile *shown = NULL;
    struct profile *base = NULL;
    rc = fetch_profile(call->connect, *target.target ? target.target : NULL, params, error, &shown);
    /* Read once, as standard input has to be. */
    if (rc == 0 && *earlier.target && strcmp(earlier.target, target.target) != 0)
        rc = fetch_profile(call->connect, earlier.target, params, error, &base);
    const struct profile *subtracted = base ? base : json_get(params, "base") ? shown : NULL;
    if (rc == 0)
        rc = write_file(format, (struct export_input){shown, target.shot},
                        (struct export_input){subtracted, earlier.shot}, params, error);
    if (rc == 0)
        pass_on_warnings(shown);
    if (rc == 0 && base)
        pass_on_warnings(base);
    profile_destroy(shown);
    profile_destroy(base);
    return rc;
}

const struct command export_command = {
    "export",         "[TARGET[:SHOT]]", 0, 1, "Write a flame graph, a web page, pprof and more",
    .run = run_export};
