/* Reads the runtime's counters of statements, and tells the daemon what is new. */
#ifndef AGENT_MONO_CODE_STATEMENTS_H
#define AGENT_MONO_CODE_STATEMENTS_H

#include "agent/mono/managed.h"

/* One compilation of a method. Each starts from zero, so each has a serial of its own. */
struct counted_code {
    MonoMethod *method;
    MonoDomain *domain;
    uint64_t serial;
};

/* All call the runtime. */
/* Of a method that is yet to be compiled, this asks the symbols, and else the counters. */
bool statements_exist(MonoProfilerHandle handle, MonoMethod *method);
void statements_read(MonoProfilerHandle handle, struct counted_code code);
/* Declares every method that has a body, whether or not it will run. */
void statements_list(MonoProfilerHandle handle, MonoImage *image);

#endif
