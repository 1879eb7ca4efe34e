#include "agent/native/processes/environment.h"

#include "agent/core/session.h"
#include "agent/native/processes/confinement.h"
#include "agent/native/processes/following.h"
#include "common/glibc/loader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char preload_prefix[] = "LD_PRELOAD=";
static const char settings_prefix[] = SETTINGS_VARIABLE "=";

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Not getenv, which some programs replace. */
static char *value_of(char *const *variables, const char *prefix)
{
    for (; variables && *variables; variables++) {
        if (has_prefix(*variables, prefix))
            return *variables + strlen(prefix);
    }
    return NULL;
}

static bool preloads_agent(char *const *variables)
{
    const char *libraries = value_of(variables, preload_prefix);
    const char *slash = strrchr(following_agent_file(), '/');
    return libraries && strstr(libraries, slash ? slash + 1 : following_agent_file());
}

bool environment_read(struct settings *settings)
{
    /* A sanitizer allocates before libc has started. */
    if (!environ && !program_invocation_name[0])
        environ = glibc_first_environment();
    const char *text = value_of(environ, settings_prefix);
    if (text)
        settings_parse(text, settings);
    else
        settings_init(settings);
    if (settings->attached)
        following_run = settings->run;
    return preloads_agent(environ);
}

/* Returns whether any library is left. */
static bool drop_agent(char *libraries)
{
    char *own = strstr(libraries, following_agent_file());
    if (!own)
        return true;
    const char *rest = own + strlen(following_agent_file());
    bool has_others = *rest || own > libraries;
    if (*rest)
        rest++;
    else if (own > libraries)
        own--;
    memmove(own, rest, strlen(rest) + 1);
    return has_others;
}

void environment_unload(char **variables)
{
    if (!variables)
        return;
    char **kept = variables;
    for (char **entry = variables; *entry; entry++) {
        if (has_prefix(*entry, preload_prefix) ? drop_agent(*entry + strlen(preload_prefix))
                                               : !has_prefix(*entry, settings_prefix))
            *kept++ = *entry;
    }
    *kept = NULL;
}

static size_t count_of(char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

bool environment_has(char *const *variables, const char *prefix)
{
    return value_of(variables, prefix);
}

bool environment_is_own(const char *variable)
{
    return has_prefix(variable, preload_prefix) || has_prefix(variable, settings_prefix);
}

static uint64_t run_of(char *const *variables)
{
    const char *text = value_of(variables, settings_prefix);
    return text ? settings_parse_run(text) : 0;
}

bool environment_names_other_run(char *const *variables)
{
    return agent_settings.run && run_of(variables) && run_of(variables) != agent_settings.run;
}

static bool carries_agent(char *const *variables)
{
    return preloads_agent(variables) && (run_of(variables) || !agent_settings.run);
}

/* A class that has been switched on stays on across an exec, as it does across a fork. */
static uint64_t classes_added(void)
{
    return session_is_open() ? agent_control->mode & CLASS_ALL & ~agent_settings.mode : 0;
}

size_t environment_restored_size(char *const *variables)
{
    /* The settings have changed if the program has named its own tracer. */
    bool is_right = confinement_is_fatal() ? !preloads_agent(variables)
                                           : carries_agent(variables) && !classes_added() &&
                                                 agent_settings.traced_pid != (uint64_t)getpid();
    /* An agent that the loader has found by searching may have a path that it would misread. */
    if (is_right || (!confinement_is_fatal() && strpbrk(following_agent_file(), PRELOAD_SPECIALS)))
        return 0;
    const char *libraries = value_of(variables, preload_prefix);
    return (count_of(variables) + 3) * sizeof *variables + sizeof settings_prefix +
           SETTINGS_MAX_TEXT + sizeof preload_prefix + strlen(following_agent_file()) + 1 +
           (libraries ? strlen(libraries) : 0);
}

char *const *environment_restore(char *const *variables, void *memory)
{
    char **restored = memory;
    char **next = restored;
    size_t count = count_of(variables);
    char *text = (char *)(restored + count + 3);

    char *preload = text;
    const char *libraries = value_of(variables, preload_prefix);
    text = stpcpy(text, preload_prefix);
    if (!confinement_is_fatal() && !preloads_agent(variables))
        text = stpcpy(stpcpy(text, following_agent_file()), libraries ? ":" : "");
    text = stpcpy(text, libraries ? libraries : "");
    for (size_t i = 0; i < count; i++) {
        if (!has_prefix(variables[i], settings_prefix))
            *next++ = has_prefix(variables[i], preload_prefix) ? preload : variables[i];
    }
    if (!libraries)
        *next++ = preload;

    struct settings settings = agent_settings;
    settings.mode |= classes_added();
    settings.hidden = !carries_agent(variables);
    *next++ = ++text;
    settings_format(&settings, stpcpy(text, settings_prefix));
    *next = NULL;
    if (confinement_is_fatal())
        environment_unload(restored);
    return restored;
}
