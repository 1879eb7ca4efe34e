/* Well-known code that only passes a request for memory on. Summaries name its caller instead. */
#ifndef DECODE_NAMES_WRAPPERS_H
#define DECODE_NAMES_WRAPPERS_H

#include <stdbool.h>

bool wrappers_has_function(const char *function);
bool wrappers_has_file(const char *file);
/* Takes the file's name without its folder. */
bool wrappers_has_module(const char *name);
/* Of a wrapper: whether it only starts a thread or calls a closure, and so tells nothing. */
bool wrappers_is_start_up(const char *function);

#endif
