#include "clients/cli/shot_operand.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Whether it is FILE or FILE#ID. */
static bool names_file(const char *target)
{
    const char *mark = strrchr(target, '#');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", mark ? (int)(mark - target) : 0, target);
    return access(target, F_OK) == 0 || (mark && !strchr(mark, ':') && access(path, F_OK) == 0);
}

/* A path and a heapshot's name may both have colons, so the longest name of a file wins. */
struct shot_operand shot_operand_split(const char *text)
{
    struct shot_operand operand = {0};
    snprintf(operand.target, sizeof operand.target, "%s", text);
    for (char *colon; !names_file(operand.target) && (colon = strrchr(operand.target, ':'));) {
        *colon = '\0';
        operand.shot = text + (colon - operand.target) + 1;
    }
    return operand;
}
