#include "protocol/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

struct suffix {
    const char *text;
    double factor;
};

static bool parse_number(const char *text, const struct suffix *suffixes, uint64_t *out)
{
    text += strspn(text, " ");
    char *end;
    long double value = strtold(text, &end);
    if (end == text || (!isdigit((unsigned char)*text) && *text != '.'))
        return false;
    end += strspn(end, " ");
    for (; suffixes->text; suffixes++) {
        if (strcasecmp(end, suffixes->text) == 0 && value * suffixes->factor < 0x1p63) {
            *out = (uint64_t)(value * suffixes->factor + 0.5);
            return true;
        }
    }
    return false;
}

bool options_parse_size(const char *text, uint64_t *bytes)
{
    static const struct suffix suffixes[] = {{"", 1},        {"B", 1},        {"K", 0x1p10},
                                             {"KB", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
                                             {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},
                                             {"GB", 0x1p30}, {"GiB", 0x1p30}, {0}};
    return parse_number(text, suffixes, bytes);
}

bool options_parse_seconds(const char *text, uint64_t *ns)
{
    static const struct suffix suffixes[] = {{"", 1e9},   {"ms", 1e6},   {"s", 1e9},
                                             {"m", 60e9}, {"h", 3600e9}, {0}};
    return parse_number(text, suffixes, ns);
}

bool options_parse_percentage(const char *text, uint64_t *ppm)
{
    return parse_number(text, (const struct suffix[]){{"%", 1e4}, {0}}, ppm);
}

static bool parse_share(const char *text, uint64_t *ppm)
{
    const struct suffix suffixes[] = {{"", strtod(text, NULL) < 1 ? 1e6 : 1e4}, {"%", 1e4}, {0}};
    return parse_number(text, suffixes, ppm) && *ppm <= 1000000;
}

bool options_list_has(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct option_info *const *)a)->name,
                  (*(const struct option_info *const *)b)->name);
}

size_t options_of(const char *command, const struct option_info *out[OPTIONS_MAX])
{
    size_t count = 0;
    REGISTRY_EACH (option_table, option) {
        if (count < OPTIONS_MAX &&
            (option->commands[0] == '*' || options_list_has(option->commands, command)))
            out[count++] = option;
    }
    qsort(out, count, sizeof(void *), by_name);
    return count;
}

static int read_number(const struct option_info *option, const char *text, struct error *error,
                       cJSON **out)
{
    uint64_t number = 0;
    bool valid =
        option->type == OPTION_SIZE    ? options_parse_size(text, &number)
        : option->type == OPTION_SHARE ? parse_share(text, &number)
        : option->type == OPTION_SECONDS
            ? options_parse_seconds(text, &number)
            : !strchr(text, '.') && parse_number(text, (struct suffix[]){{"", 1}, {0}}, &number);
    if (!valid)
        return error_set(error, -EINVAL, "--%s takes %s, not '%s'", option->name,
                         option->type == OPTION_SIZE ? "a size such as 4096, 512K or 2G"
                         : option->type == OPTION_SHARE
                             ? "a share of at most 100%, such as 10% or 0.1"
                         : option->type == OPTION_SECONDS ? "a time such as 30, 1.5s or 10m"
                                                          : "a whole number",
                         text);
    *out = cJSON_CreateNumber((double)number);
    return 0;
}

static int store(const struct option_info *option, const char *text, struct error *error,
                 cJSON *out)
{
    char key[64];
    snprintf(key, sizeof key, "%s", option->name);
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';

    cJSON *value = NULL;
    if (option->type == OPTION_FLAG)
        value = cJSON_CreateTrue();
    else if (option->type < OPTION_COUNT)
        value = cJSON_CreateString(text ? text : "");
    else if (read_number(option, text, error, &value) < 0)
        return -EINVAL;

    cJSON *earlier = cJSON_DetachItemFromObject(out, key);
    if (option->type == OPTION_TEXTS || option->type == OPTION_OPTIONAL_TEXT) {
        cJSON *list = earlier ? earlier : cJSON_CreateArray();
        json_add(list, NULL, value);
        value = list;
    } else {
        cJSON_Delete(earlier);
    }
    return cJSON_AddItemToObject(out, key, value) ? 0 : error_memory(error);
}

int options_parse(const char *command, int argc, char **argv, bool stop_at_operand,
                  struct error *error, cJSON *out)
{
    const struct option_info *options[OPTIONS_MAX];
    size_t count = options_of(command, options);
    struct option longs[OPTIONS_MAX + 1] = {0};
    char shorts[2 * OPTIONS_MAX + 3] = "";
    char *next_short = stpcpy(shorts, stop_at_operand ? "+:" : ":");
    for (size_t i = 0; i < count; i++) {
        int argument = options[i]->type == OPTION_FLAG            ? no_argument
                       : options[i]->type == OPTION_OPTIONAL_TEXT ? optional_argument
                                                                  : required_argument;
        longs[i] =
            (struct option){options[i]->name, argument, NULL,
                            options[i]->letter ? options[i]->letter : FIRST_LONG_ONLY + (int)i};
        if (options[i]->letter)
            next_short += sprintf(next_short, "%c%s", options[i]->letter, argument ? ":" : "");
    }

    optind = 0;
    for (int found; (found = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        size_t i = 0;
        while (i < count && longs[i].val != found)
            i++;
        if (found == ':')
            return error_set(error, -EINVAL, "%s needs a value", argv[optind - 1]);
        if (i == count && optopt && optopt < FIRST_LONG_ONLY)
            return error_set(error, -EINVAL, "-%c is not an option of %s; see --help", optopt,
                             command);
        if (i == count)
            return error_set(error, -EINVAL, "%s is not an option of %s; see --help",
                             argv[optind - 1], command);
        int rc = store(options[i], optarg, error, out);
        if (rc < 0)
            return rc;
    }
    return optind;
}

void options_write_help(FILE *out, const char *command)
{
    const struct option_info *options[OPTIONS_MAX];
    size_t count = options_of(command, options);
    for (size_t i = 0; i < count; i++) {
        const struct option_info *option = options[i];
        if (!option->help)
            continue;
        int used =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        used += fprintf(out, "--%s", option->name);
        if (option->value_name)
            used += fprintf(out, option->type == OPTION_OPTIONAL_TEXT ? "[=%s]" : " %s",
                            option->value_name);
        if (used >= HELP_COLUMN)
            fputc('\n', out);
        fprintf(out, "%*s%s\n", used >= HELP_COLUMN ? HELP_COLUMN : HELP_COLUMN - used, "",
                option->help);
    }
}
