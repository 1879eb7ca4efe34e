/* Events of the Mono runtime. Numbers 68-119. */
#ifndef PROTOCOL_KINDS_MONO_H
#define PROTOCOL_KINDS_MONO_H

#define MONO_KINDS(X)

#endif
