/* Tells apart types and methods that have one name. See ORIGIN in protocol/kinds/mono.h. */
#ifndef AGENT_MONO_ORIGINS_H
#define AGENT_MONO_ORIGINS_H

#include "agent/mono/runtime.h"
#include "common/origin.h"

/* Both take no lock. An assembly that is loaded again, in any domain, gives the same. */
struct origin origins_of_class(MonoClass *class);
struct origin origins_of_method(MonoMethod *method);

#endif
