#ifndef AGENT_MONO_CODE_CALLS_H
#define AGENT_MONO_CODE_CALLS_H

#include "agent/mono/managed.h"

/* Whether the method gets the hooks of `calls` if it is compiled now. */
bool calls_chooses(MonoMethod *method);
/* Warns if the method's calls are wanted, since precompiled code has no hooks. */
void calls_check_precompiled(MonoMethod *method, MonoImage *image);

#endif
