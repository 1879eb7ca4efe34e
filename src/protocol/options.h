/*
 * Command-line options, read into a JSON object: "--max-size 2K" becomes "max_size": 2048. That
 * object goes on to be a request's parameters. An option is registered beside the code that uses
 * it.
 */
#ifndef PROTOCOL_OPTIONS_H
#define PROTOCOL_OPTIONS_H

#include "common/error.h"
#include "common/registry.h"
#include "protocol/json.h"

#include <stdio.h>

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_TEXTS,         /* may be repeated; an array */
    OPTION_OPTIONAL_TEXT, /* the same, but only as --name=VALUE; without one, "" */
    OPTION_COUNT,
    OPTION_SIZE,    /* takes K, M and G */
    OPTION_SECONDS, /* takes a fraction and ms, s, m or h; the JSON has nanoseconds */
    OPTION_SHARE,   /* 10, 10% and 0.1 are the same; the JSON has parts per million */
};

struct option_info {
    const char *commands; /* that take it, with spaces between; "*" for all */
    const char *name;
    char letter;
    enum option_type type;
    const char *value_name;
    const char *help;
};

REGISTRY_DECLARE(option_table, struct option_info);

#define OPTION(symbol, ...)                                                                        \
    static const struct option_info symbol##_option = {__VA_ARGS__};                               \
    REGISTER(option_table, symbol##_option)

enum { OPTIONS_MAX = 64 };

/* The options that a command takes, sorted by name. Returns their number. */
size_t options_of(const char *command, const struct option_info *out[OPTIONS_MAX]);
/*
 * Returns the index of the first operand; options are moved before it. With `stop_at_operand`,
 * whatever follows that one is left alone.
 */
int options_parse(const char *command, int argc, char **argv, bool stop_at_operand,
                  struct error *error, cJSON *out);
void options_write_help(FILE *out, const char *command);
/* Whether `word` is in the list, which has spaces between its words. */
bool options_list_has(const char *list, const char *word);

bool options_parse_size(const char *text, uint64_t *bytes);
bool options_parse_seconds(const char *text, uint64_t *ns);
/* Needs the percent sign, and may be over 100. */
bool options_parse_percentage(const char *text, uint64_t *ppm);

#endif
