/* An operand of the form TARGET[:SHOT]. */
#ifndef CLIENTS_CLI_SHOT_OPERAND_H
#define CLIENTS_CLI_SHOT_OPERAND_H

#include <limits.h>

struct shot_operand {
    char target[PATH_MAX];
    const char *shot; /* points into the text; NULL if there is none */
};

struct shot_operand shot_operand_split(const char *text);

#endif
