/* The options that only Mono has, as they travel in an agent's settings. No allocation. */
#ifndef PROTOCOL_MONO_OPTIONS_H
#define PROTOCOL_MONO_OPTIONS_H

#include "common/error.h"
#include "protocol/settings.h"

struct mono_options {
    uint64_t heapshot_majors; /* a heapshot at every so many major collections; 0 for none */
    uint64_t heapshot_ms;
    bool heapshot_at_exit;
    char cover[SETTINGS_MAX_MONO];    /* patterns of assemblies, each with a ';' after it */
    char callspec[SETTINGS_MAX_MONO]; /* empty if not given */
};

/* Reads words such as "heapshot=2gc", with ';' or ',' between. "callspec=" takes all the rest. */
int mono_options_parse(const char *text, struct error *error, struct mono_options *out);
/* Checks `key`=`value`, and adds it to the settings. A callspec must come last. */
int mono_options_add(struct settings *settings, const char *key, const char *value,
                     struct error *error);

#endif
