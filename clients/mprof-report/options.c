/* The original's options, which are all of the form --name or --name=VALUE. */
#include "clients/mprof-report/mprof.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_MAX_FRAMES = 6, HELP_COLUMN = 24 };

enum {
    OUT = 1,
    TRACES,
    MAXFRAMES,
    REPORTS,
    METHOD_SORT,
    ALLOC_SORT,
    COUNTERS_SORT,
    TRACK,
    FIND,
    THREAD,
    TIME,
    VERBOSE,
    DEBUG,
    COVERAGE_OUT,
    HELP,
    OPTION_LIMIT
};

static const struct {
    const char *name;
    const char *value; /* NULL for a flag; a choice has bars between its words */
    const char *help;
} table[OPTION_LIMIT] = {
    [OUT] = {"out", "FILE", "Write to this file"},
    [TRACES] = {"traces", NULL, "Show stacks, and the references in heapshots"},
    [MAXFRAMES] = {"maxframes", "N", "Keep the innermost N frames of a stack; 6 by default"},
    [REPORTS] = {"reports", "LIST", "Print these reports, in this order"},
    [METHOD_SORT] = {"method-sort", "total|self|calls", "Rank methods by this"},
    [ALLOC_SORT] = {"alloc-sort", "bytes|count", "Rank types by this"},
    [COUNTERS_SORT] = {"counters-sort", "time|category", "With --verbose, group counters by this"},
    [TRACK] = {"track", "ADDRESS,...", "Tell what happened to these objects"},
    [FIND] = {"find", "S:SIZE or T:NAME",
              "Track objects by minimum size, or by part of a type name"},
    [THREAD] = {"thread", "ID", "Only this thread; the report 'thread' lists the ids"},
    [TIME] = {"time", "FROM-TO", "Only these seconds"},
    [VERBOSE] = {"verbose", NULL, "Also show the small entries"},
    [DEBUG] = {"debug", NULL, "List every event on standard error"},
    [COVERAGE_OUT] = {"coverage-out", "FILE", "Ignored"},
    [HELP] = {"help", NULL, "Show this text"},
};

void mprof_write_help(FILE *out)
{
    fputs("Usage: mprof-report [OPTIONS] FILE\n\nPrints a .mlpd file or a Tapline recording in the "
          "layout of Mono's mprof-report.\nFILE may be gzipped, and - is standard input.\n\n",
          out);
    for (int i = OUT; i < OPTION_LIMIT; i++) {
        int used = fprintf(out, "  --%s%s%s", table[i].name, table[i].value ? "=" : "",
                           table[i].value ? table[i].value : "");
        if (used >= HELP_COLUMN)
            fputc('\n', out);
        fprintf(out, "%*s%s\n", used >= HELP_COLUMN ? HELP_COLUMN : HELP_COLUMN - used, "",
                table[i].help);
    }
    fputs("\nThe default reports follow; there are also stats and coverage.\n" MPROF_DEFAULT_REPORTS
          "\n",
          out);
}

/* The word's place among the choices, or -1. */
static int choose(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static bool read_number(const char *text, int base, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, base);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

static void add_text(cJSON *params, const char *key, const char *text)
{
    cJSON *list = json_get(params, key);
    json_add_text(list ? list : json_add_array(params, key), NULL, text);
}

/* Addresses are read as C reads numbers, and queries want them in hexadecimal. */
static bool read_addresses(char *list, cJSON *params)
{
    bool any = false;
    for (const char *word; (word = strsep(&list, ", "));) {
        uint64_t address;
        if (!*word)
            continue;
        if (!read_number(word, 0, &address) && !read_number(word, 16, &address))
            return false;
        char hex[24];
        snprintf(hex, sizeof hex, "0x%" PRIx64, address);
        add_text(params, "track", hex);
        any = true;
    }
    return any;
}

static bool are_reports(const char *list)
{
    while (*list) {
        if (!mprof_next_report(&list))
            return false;
    }
    return true;
}

/* False if the value is wrong. */
static bool take(int option, const char *value, struct mprof_options *out)
{
    int choice = table[option].value ? choose(table[option].value, value) : 0;
    switch (option) {
    case OUT:
        return *(out->out = value);
    case MAXFRAMES:
        return read_number(value, 10, &out->max_frames);
    case REPORTS:
        return are_reports(out->reports = value);
    case METHOD_SORT:
        out->method_sort = (enum method_sort)choice;
        return choice >= 0;
    case ALLOC_SORT:
        out->by_count = choice;
        return choice >= 0;
    case COUNTERS_SORT:
        out->counters_by_category = choice;
        return choice >= 0;
    case TRACK: {
        char *list = strdup(value);
        bool valid = list && read_addresses(list, out->params);
        free(list);
        return valid;
    }
    case FIND:
        add_text(out->params, "find", value);
        return true;
    case THREAD:
        return read_number(value, 0, &out->thread);
    case TIME:
        cJSON_DeleteItemFromObject(out->params, "time");
        json_add_text(out->params, "time", value);
        return true;
    default:
        out->traces |= option == TRACES;
        out->verbose |= option == VERBOSE;
        out->lists_events |= option == DEBUG;
        out->wants_help |= option == HELP;
        return true;
    }
}

int mprof_read_options(int argc, char **argv, struct error *error, struct mprof_options *out)
{
    out->out = "-";
    out->reports = MPROF_DEFAULT_REPORTS;
    out->max_frames = DEFAULT_MAX_FRAMES;
    struct option longs[OPTION_LIMIT] = {0};
    for (int i = OUT; i < OPTION_LIMIT; i++)
        longs[i - OUT] = (struct option){table[i].name, table[i].value != NULL, NULL, i};
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", longs, NULL)) != -1;) {
        option = option == 'h' ? HELP : option;
        if (option >= OPTION_LIMIT)
            return error_set(error, -EINVAL, "%s %s; see --help", argv[optind - 1],
                             option == ':' ? "needs a value" : "is not an option of mprof-report");
        if (!take(option, optarg ? optarg : "", out))
            return error_set(error, -EINVAL, "--%s takes %s, not '%s'; see --help",
                             table[option].name, table[option].value, optarg);
    }
    if (!out->wants_help && optind != argc - 1)
        return error_set(error, -EINVAL, "usage: mprof-report [OPTIONS] FILE; see --help");
    out->path = argv[optind];
    return 0;
}
