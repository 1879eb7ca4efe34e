/* Says what cannot be measured in this runtime, or in the way in which it was started. */
#ifndef AGENT_MONO_UNMEASURED_H
#define AGENT_MONO_UNMEASURED_H

#include "agent/mono/runtime.h"

#include <stdbool.h>

/* Whether the process has a Mono that can be profiled as such. */
bool unmeasured_is_managed(void);
/* If not, this tells why, unless there is no Mono at all. */
void unmeasured_warn_of_native(void);
/* A precompiled method of the image is about to run. */
void unmeasured_check_precompiled(MonoImage *image);

#endif
