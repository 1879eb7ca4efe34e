#include "protocol/mono_options.h"

#include "common/strings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char separators[] = ";,";

static bool take(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static void replace(char *text, char old, char new)
{
    while ((text = strchr(text, old)))
        *text = new;
}

static bool take_schedule(const char **text, struct mono_options *out)
{
    if (take(text, "exit"))
        return out->heapshot_at_exit = true;
    char *unit;
    uint64_t count = strtoull(*text, &unit, 10);
    if (!isdigit((unsigned char)**text) || !count || count > UINT32_MAX)
        return false;
    *text = unit;
    uint64_t *period = take(text, "gc")   ? &out->heapshot_majors
                       : take(text, "ms") ? &out->heapshot_ms
                                          : NULL;
    if (period)
        *period = count;
    return period;
}

int mono_options_parse(const char *text, struct error *error, struct mono_options *out)
{
    *out = (struct mono_options){0};
    bool in_cover = false;
    while (*(text += strspn(text, separators))) {
        if (take(&text, "callspec=")) {
            snprintf(out->callspec, sizeof out->callspec, "%s", text);
            replace(out->callspec, ';', ',');
            return 0;
        }
        in_cover = take(&text, "cover=") || (!take(&text, "heapshot=") && in_cover);
        if (in_cover) {
            text += strspn(text, " ");
            size_t length = strcspn(text, separators);
            STRING_APPEND(out->cover, "", "%.*s;", (int)length, text);
            text += length;
            continue;
        }
        const char *word = text;
        if (!take_schedule(&text, out) || !strchr(separators, *text))
            return error_set(error, -EINVAL,
                             "'%.*s' does not say when to take heapshots; write 5gc, 500ms or exit",
                             (int)strcspn(word, separators), word);
    }
    return 0;
}

int mono_options_add(struct settings *settings, const char *key, const char *value,
                     struct error *error)
{
    size_t used = strlen(settings->mono);
    size_t room = sizeof settings->mono - used;
    if ((size_t)snprintf(settings->mono + used, room, ";%s=%s", key, value) >= room)
        return error_set(error, -EINVAL, "%s is too long: Mono's options may take %zu bytes", key,
                         sizeof settings->mono - 1);
    replace(settings->mono, ',', ';');
    return mono_options_parse(settings->mono, error, &(struct mono_options){0});
}
