#include "clients/cli/suppressions.h"

#include "common/strings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE = 512 << 10 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A # within a word is no comment: the names of lambdas have one. */
static void cut_comment(char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
        if (mark == line || isspace((unsigned char)mark[-1])) {
            *mark = '\0';
            return;
        }
    }
}

static int read_lines(const char *path, char *text, struct error *error, cJSON *patterns)
{
    for (unsigned number = 1; *text; number++) {
        char *line = text;
        text += strcspn(text, "\r\n");
        size_t ending = strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
        *text = '\0';
        text += ending;
        /* Files that were joined have one at the start of each. */
        if (string_starts_with(line, byte_order_mark))
            line += strlen(byte_order_mark);
        cut_comment(line);
        if (!*(line = trim(line)))
            continue;
        char *colon = strncasecmp(line, "leak", 4) == 0 ? trim(line + 4) : NULL;
        const char *pattern = colon && *colon == ':' ? trim(colon + 1) : "";
        if (!*pattern)
            return error_set(error, -EINVAL, "%s:%u: '%.100s' is not of the form leak:PATTERN",
                             path, number, line);
        json_add_text(patterns, NULL, pattern);
    }
    return 0;
}

int suppressions_read(const char *path, struct error *error, cJSON *patterns)
{
    char *text = calloc(1, MAX_FILE + 2);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t size = file ? fread(text, 1, MAX_FILE + 1, file) : 0;
    int rc;
    if (!file || ferror(file))
        rc = error_system(error, "cannot read %s", path);
    else if (size > MAX_FILE)
        rc = error_set(error, -EINVAL, "%s is too large; the limit is 512 KiB", path);
    else if (strlen(text) < size)
        rc = error_set(error, -EINVAL, "%s is binary or UTF-16; save it as UTF-8", path);
    else
        rc = read_lines(path, text, error, patterns);
    if (file)
        fclose(file);
    free(text);
    return rc;
}
