#include "decode/suppress/rules.h"

#include "common/glibc/libraries.h"
#include "common/strings.h"
#include "protocol/kinds/graph.h"

#include <ctype.h>
#include <stdlib.h>

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct parser {
    char *rest;
    const char *source;
    unsigned number; /* of the latest line */
    struct error *error;
    struct array *rules;
};

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A # within a word is no comment: the names of lambdas have one. */
static char *cut_comment(char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
        if (mark == line || isspace((unsigned char)mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return trim(line);
}

/* The next that is neither empty nor a comment, or NULL. */
static char *next_line(struct parser *parser)
{
    while (*parser->rest) {
        char *line = parser->rest;
        char *end = line + strcspn(line, "\r\n");
        parser->rest = end + (string_starts_with(end, "\r\n") ? 2 : *end != '\0');
        parser->number++;
        *end = '\0';
        /* Files that were joined have one at the start of each. */
        if (string_starts_with(line, byte_order_mark))
            line += strlen(byte_order_mark);
        line = trim(line);
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

/* What follows "KEY:", or NULL if the line does not start so. */
static char *value_of(char *line, const char *key)
{
    char *colon = strncasecmp(line, key, strlen(key)) == 0 ? trim(line + strlen(key)) : NULL;
    return colon && *colon == ':' ? trim(colon + 1) : NULL;
}

static int refuse(const struct parser *parser, const char *line, const char *expected)
{
    return error_set(parser->error, -EINVAL, "%s:%u: '%.100s' is not %s", parser->source,
                     parser->number, line, expected);
}

/* The glob is `before`, the first `size` bytes of `text` with `literals` escaped, and `after`. */
static bool add_step(struct rule *rule, unsigned kinds, const char *before, const char *text,
                     size_t size, const char *literals, const char *after)
{
    struct rule_step *step = ARRAY_PUSH(&rule->steps, struct rule_step);
    if (!step || !(step->glob = malloc(strlen(before) + 2 * size + strlen(after) + 1)))
        return false;
    step->kinds = kinds;
    char *out = stpcpy(step->glob, before);
    for (size_t i = 0; i < size; i++) {
        if (strchr(literals, text[i]))
            *out++ = '\\';
        *out++ = text[i];
    }
    stpcpy(out, after);
    return true;
}

static bool add_any_frames(struct rule *rule)
{
    return add_step(rule, 0, "", "", 0, "", "");
}

static struct rule *add_rule(struct array *rules, const char *lead, const char *name,
                             const char *source)
{
    struct rule *rule = ARRAY_PUSH(rules, struct rule);
    if (!rule)
        return NULL;
    if (asprintf(&rule->name, "%s%s", lead, name) < 0)
        rule->name = NULL;
    rule->source = strdup(source);
    return rule->name && rule->source ? rule : NULL;
}

/* LeakSanitizer's patterns match anywhere, and know only *, ^ and $. */
bool rules_add_pattern(struct array *rules, const char *pattern, const char *source)
{
    struct rule *rule = add_rule(rules, "leak:", pattern, source);
    const char *text = glibc_without_alias(pattern + (*pattern == '^'));
    size_t size = strlen(text);
    bool ends = size && text[size - 1] == '$';
    if (!rule || !add_any_frames(rule) ||
        !add_step(rule, SPELLING_FUNCTION | SPELLING_SOURCE | SPELLING_MODULE,
                  *pattern == '^' ? "" : "*", text, size - ends, "?[\\", ends ? "" : "*"))
        return false;
    rule->flags = SUPPRESSES_ALL;
    return rule->is_pattern = true;
}

static int parse_frame(const struct parser *parser, char *line, struct rule *rule)
{
    const char *text;
    unsigned kind = (text = value_of(line, "fun"))   ? SPELLING_SYMBOL
                    : (text = value_of(line, "obj")) ? SPELLING_MODULE
                    : (text = value_of(line, "src")) ? SPELLING_LINE
                                                     : 0;
    if (!kind && strcmp(line, "...") == 0)
        return add_any_frames(rule) ? 0 : error_memory(parser->error);
    if (!kind || !*text)
        return refuse(parser, line, "a frame: fun:NAME, obj:PATH, src:FILE[:LINE] or ...");
    text = kind == SPELLING_SYMBOL ? glibc_without_alias(text) : text;
    /* Valgrind writes this for a name that it could not read. */
    text = kind == SPELLING_SYMBOL && strcmp(text, "UnknownInlinedFun") == 0 ? "*" : text;
    bool lacks_line = kind == SPELLING_LINE && !strchr(text, ':');
    return add_step(rule, kind, "", text, strlen(text), "[\\", lacks_line ? ":*" : "")
               ? 0
               : error_memory(parser->error);
}

/* What Valgrind calls possibly lost or reachable is never a leak here. */
static int parse_kinds(const struct parser *parser, char *list, unsigned *flags)
{
    static const struct {
        const char *name;
        unsigned flags;
    } kinds[] = {{"definite", SUPPRESSES_DIRECT},
                 {"indirect", SUPPRESSES_INDIRECT},
                 {"all", SUPPRESSES_ALL},
                 {"possible", 0},
                 {"reachable", 0},
                 {"none", 0}};
    *flags = 0;
    for (char *word; (word = strsep(&list, ", \t"));) {
        size_t i = 0;
        while (i < ARRAY_SIZE(kinds) && strcasecmp(word, kinds[i].name) != 0)
            i++;
        if (i < ARRAY_SIZE(kinds))
            *flags |= kinds[i].flags;
        else if (*word)
            return refuse(parser, word, "definite, indirect, possible, reachable, all or none");
    }
    return 0;
}

/* In some versions of Valgrind, one allocating function calls another, and both have a frame. */
static void drop_inner_allocator(struct rule *rule)
{
    static const char *const pairs[][2] = {{"malloc", "realloc"},
                                           {"realloc", "reallocarray"},
                                           {"memalign", "posix_memalign"},
                                           {"memalign", "aligned_alloc"},
                                           {"memalign", "valloc"}};
    struct rule_step *steps = rule->steps.items;
    for (size_t i = 0; rule->steps.count > 1 && i < ARRAY_SIZE(pairs); i++) {
        if (strcmp(steps[0].glob, pairs[i][0]) == 0 && strcmp(steps[1].glob, pairs[i][1]) == 0) {
            free(steps[0].glob);
            array_remove(&rule->steps, sizeof *steps, 0, 1);
            return;
        }
    }
}

/* The line is a list of tools, a colon and a kind of error. */
static bool is_about_leaks(char *line)
{
    char *kind = strchr(line, ':');
    *kind++ = '\0';
    return strcasestr(line, "Memcheck") && strcasecmp(trim(kind), "Leak") == 0;
}

/* After its opening brace. Entries for other errors than leaks are skipped. */
static int parse_entry(struct parser *parser)
{
    unsigned first = parser->number;
    const char *name = next_line(parser);
    char *line = next_line(parser);
    if (line && !strchr(cut_comment(line), ':'))
        return refuse(parser, line, "a tool and a kind of error, such as Memcheck:Leak");
    struct rule *rule = NULL;
    if (line && is_about_leaks(line) && !(rule = add_rule(parser->rules, "", name, parser->source)))
        return error_memory(parser->error);
    unsigned flags = SUPPRESSES_ALL;
    while ((line = next_line(parser)) && strcmp(cut_comment(line), "}") != 0 &&
           strcmp(line, "{") != 0) {
        char *kinds = value_of(line, "match-leak-kinds");
        int rc = !rule   ? 0
                 : kinds ? parse_kinds(parser, kinds, &flags)
                         : parse_frame(parser, line, rule);
        if (rc < 0)
            return rc;
    }
    if (!line || *line == '{')
        return error_set(parser->error, -EINVAL, "%s:%u: this entry has no closing brace",
                         parser->source, first);
    if (!rule)
        return 0;
    bool names_a_frame = false;
    ARRAY_EACH (&rule->steps, const struct rule_step, step)
        names_a_frame |= step->kinds != 0;
    if (!names_a_frame)
        return error_set(parser->error, -EINVAL, "%s:%u: this entry names no frame", parser->source,
                         first);
    drop_inner_allocator(rule);
    rule->flags = flags;
    return 0;
}

int rules_parse(const char *text, const char *source, struct error *error, struct array *rules)
{
    char *copy = strdup(text);
    struct parser parser = {copy, source, 0, error, rules};
    int rc = copy ? 0 : error_memory(error);
    for (char *line; rc == 0 && (line = next_line(&parser));) {
        const char *pattern = value_of(cut_comment(line), "leak");
        if (strcmp(line, "{") == 0)
            rc = parse_entry(&parser);
        else if (!pattern || !*pattern)
            rc = refuse(&parser, line, "of the form leak:PATTERN, nor the { of a Valgrind entry");
        else if (!rules_add_pattern(rules, pattern, source))
            rc = error_memory(error);
    }
    free(copy);
    return rc;
}

void rules_deinit(struct array *rules)
{
    ARRAY_EACH (rules, struct rule, rule) {
        ARRAY_EACH (&rule->steps, struct rule_step, step)
            free(step->glob);
        array_deinit(&rule->steps);
        free(rule->name);
        free(rule->source);
    }
    array_deinit(rules);
}

int rules_read_file(const char *path, const char *name, struct error *error, char **out)
{
    char *text = calloc(1, RULES_MAX_FILE + 2);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t size = file ? fread(text, 1, RULES_MAX_FILE + 1, file) : 0;
    int rc = 0;
    if (!file || ferror(file))
        rc = error_system(error, "cannot read %s", name);
    else if (size > RULES_MAX_FILE)
        rc = error_set(error, -EINVAL, "%s is too large; the limit is 512 KiB", name);
    else if (strlen(text) < size)
        rc = error_set(error, -EINVAL, "%s is binary or UTF-16; save it as UTF-8", name);
    if (file)
        fclose(file);
    if (rc < 0)
        free(text);
    *out = rc < 0 ? NULL : text;
    return rc;
}
