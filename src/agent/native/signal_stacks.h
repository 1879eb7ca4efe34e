/*
 * The kernel needs kilobytes to deliver the signal that samples. So a thread with a small stack, or
 * one that runs small fibers, is lent a stack for signals unless it has its own.
 */
#ifndef AGENT_NATIVE_SIGNAL_STACKS_H
#define AGENT_NATIVE_SIGNAL_STACKS_H

#include <stddef.h>

/* From outside the agent, before the calling thread runs on a stack of this size. */
void signal_stacks_prepare_for(size_t stack_size);

#endif
