/*
 * Clears old pointers out of the new blocks of allocators other than glibc's, for the reason that
 * heap/clearing.h gives. These blocks have no header that tells their size or that they are fresh.
 */
#ifndef AGENT_NATIVE_SCAN_REUSED_H
#define AGENT_NATIVE_SCAN_REUSED_H

#include <stdbool.h>

/* As clearing_has_stopped. */
bool reused_has_stopped(void);

#endif
