/*
 * Mono remembers that it has failed to find an assembly. If the agent made it look too soon, or
 * from the wrong domain, the program could not load that assembly later in its own way.
 */
#ifndef AGENT_MONO_CODE_REFERENCES_H
#define AGENT_MONO_CODE_REFERENCES_H

#include "agent/mono/runtime.h"

#include <stdbool.h>

bool references_is_monos_own(MonoImage *image);

/*
 * The name of an assembly that the image needs, directly or not, and that is neither loaded, nor
 * beside what needs it, nor one of Mono's; or NULL. Loads those that lie beside.
 */
const char *references_find_missing(MonoImage *image);

#endif
