#include "agent/mono/switches.h"

#include "common/io.h"
#include "common/strings.h"

#include <stdlib.h>

static bool match(const char *word, const char *name, char *values)
{
    if (!string_starts_with(word, name))
        return false;
    const char *rest = word + strlen(name);
    if (*rest == '=' && rest[1] && values)
        string_append(values, SWITCHES_MAX_TEXT, ",", "%s", rest + 1);
    return !*rest || *rest == '=';
}

bool switches_find(const char *name, char values[SWITCHES_MAX_TEXT])
{
    /* Static, because an attach may run on a very small stack. */
    static char text[SWITCHES_MAX_TEXT / 2];
    bool found = false;
    const char *variable = getenv("MONO_ENV_OPTIONS");
    snprintf(text, sizeof text, "%s", variable ? variable : "");
    for (char *rest = text; rest;)
        found |= match(strsep(&rest, " \t\n"), name, values);

    ssize_t size = io_read_text("/proc/self/cmdline", text, sizeof text);
    for (const char *last = text, *word = strchr(last, '\0') + 1; word - text < size;
         last = word, word = strchr(last, '\0') + 1) {
        /* What follows the program's name is the program's. */
        if (*word != '-' && strcmp(last, "--config") != 0)
            break;
        found |= match(word, name, values);
    }
    return found;
}
