/* The way in for `mono --profile=tapline:WORD,WORD`. */
#include "agent/core/agent.h"
#include "common/strings.h"
#include "protocol/mono_options.h"
#include "protocol/options.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

EXPORT void mono_profiler_init_tapline(const char *description);

static int read_setting(const char *key, const char *value, struct error *error,
                        struct settings *settings)
{
    if (strcmp(key, "heapshot") == 0 || strcmp(key, "cover") == 0 || strcmp(key, "callspec") == 0)
        return mono_options_add(settings, key, value, error);
    if (strcmp(key, "sample") != 0)
        return error_set(error, -EINVAL,
                         "'%s' is not an option; choose from sample, heapshot, cover and callspec",
                         key);
    if (!options_parse_size(value, &settings->sample_bytes))
        return error_set(error, -EINVAL, "'%s' is not a size, such as 512K", value);
    return 0;
}

static int read_words(char *rest, struct error *error, struct settings *settings)
{
    char list[SETTINGS_MAX_TEXT] = "";
    bool paused = false;
    while (rest) {
        /* A callspec has commas of its own. */
        bool takes_rest = string_starts_with(rest, "callspec=");
        char *value = strsep(&rest, takes_rest ? "" : ",");
        const char *word = strsep(&value, "=");
        if (value && read_setting(word, value, error, settings) < 0)
            return -EINVAL;
        if (!value && strcmp(word, "paused") == 0)
            paused = true;
        else if (!value && *word)
            STRING_APPEND(list, ",", "%s", word);
    }
    uint32_t classes = classes_default();
    if (*list && classes_parse(list, classes, error, &classes) < 0)
        return -EINVAL;
    settings->mode = (settings->mode & ~(uint64_t)CLASS_ALL) | (paused ? 0 : classes);
    return 0;
}

void mono_profiler_init_tapline(const char *description)
{
    struct settings settings;
    settings_init(&settings);
    /* Without being preloaded, the agent cannot follow an exec. */
    settings.children = false;
    settings.root_pid = (uint64_t)getpid();

    const char *colon = strchr(description, ':');
    char words[SETTINGS_MAX_TEXT];
    struct error error;
    int rc = snprintf(words, sizeof words, "%s", colon ? colon + 1 : "") < (int)sizeof words
                 ? read_words(words, &error, &settings)
                 : error_set(&error, -EINVAL, "the options are too long");
    if (rc < 0)
        dprintf(STDERR_FILENO, "tapline: not profiling: %s\n", error.message);
    else
        agent_start_with(&settings);
}
