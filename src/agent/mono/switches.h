/* The options of the runtime's command line and MONO_ENV_OPTIONS, which no function tells. */
#ifndef AGENT_MONO_SWITCHES_H
#define AGENT_MONO_SWITCHES_H

#include <stdbool.h>

enum { SWITCHES_MAX_TEXT = 8192 };

/* Whether `name` is among them. Adds each of its values to a list with commas, unless NULL. */
bool switches_find(const char *name, char values[SWITCHES_MAX_TEXT]);

#endif
