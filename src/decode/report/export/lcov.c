/* lcov's tracefile: a record for each source file, with its functions and lines. */
#include "decode/query/managed/covered.h"
#include "decode/report/export/escape.h"
#include "decode/report/export/export.h"

#include <inttypes.h>

/* Readers end a name at a comma. */
static void write_function(FILE *out, const char *tag, uint64_t number, const char *name)
{
    fprintf(out, "%s:%" PRIu64 ",", tag, number);
    for (size_t length; *name; name += length + (name[length] == ',')) {
        char piece[EVENT_MAX_TEXT];
        length = strcspn(name, ",");
        snprintf(piece, sizeof piece, "%.*s%s", (int)length, name, name[length] ? ";" : "");
        escape_write(out, piece, SYNTAX_LINE);
    }
    fputc('\n', out);
}

static void write_file(FILE *out, const struct covered *covered, const struct covered_group *file)
{
    fputs("TN:\nSF:", out);
    escape_write(out, file->name, SYNTAX_LINE);
    fputc('\n', out);
    for (const struct covered_point *point = file->first; point < file->end; point++) {
        if (point->starts_method)
            write_function(out, "FN", point->line, covered_method_name(covered, point->method));
    }
    for (const struct covered_point *point = file->first; point < file->end; point++) {
        if (point->starts_method)
            write_function(out, "FNDA", point->runs, covered_method_name(covered, point->method));
    }
    fprintf(out, "FNF:%" PRIu64 "\nFNH:%" PRIu64 "\n", file->methods.count, file->methods.covered);
    for (const struct covered_point *point = file->first; point < file->end; point++) {
        if (point->starts_line)
            fprintf(out, "DA:%" PRIu64 ",%" PRIu64 "\n", point->line, point->runs);
    }
    fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", file->lines.count,
            file->lines.covered);
}

static int write_lcov(const struct export_job *job, struct error *error)
{
    struct query *query = job->shown.query;
    if (!metrics_measured(query->profile, CLASS_COVERAGE))
        return error_set(error, -ENODATA,
                         "the session has no coverage; run a Mono program with --enable +coverage");
    struct covered covered;
    covered_init(&covered, query);
    covered_group_by(&covered, COVERED_BY_FILE);
    ARRAY_EACH (&covered.groups, const struct covered_group, file)
        write_file(job->out, &covered, file);
    bool has_lines = covered.groups.count || query->out_of_memory;
    covered_deinit(&covered);
    return has_lines ? 0
                     : error_set(error, -ENODATA,
                                 "the coverage has no source lines; build with -debug, keep the "
                                 "symbols beside the assembly, and check --cover");
}

const struct export_format lcov_format = {
    "lcov", "*.info *.lcov", EXPORT_UNTITLED | EXPORT_ALL_THREADS | EXPORT_ALL_TIME, write_lcov};
