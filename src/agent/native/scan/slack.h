/*
 * A block's slack is the room between the size that was asked for and the size that was given. A
 * program that calls malloc_usable_size may keep pointers there, so a scan needs the given sizes.
 */
#ifndef AGENT_NATIVE_SCAN_SLACK_H
#define AGENT_NATIVE_SCAN_SLACK_H

#include <stdbool.h>
#include <stddef.h>

/* Whether malloc is not glibc's, and its library has a malloc_usable_size. */
bool slack_is_known(void);
/* If so: the usable size of one of its blocks, or 0 while it cannot tell. */
size_t slack_usable_size(void *block);
/* For an allocator inside the program: a usable size, and whether the program has asked for it. */
void slack_note(size_t size, bool is_asked);

#endif
