/* Well-known code that only passes a request for memory on. Summaries name its caller instead. */
#ifndef DECODE_QUERY_WRAPPERS_H
#define DECODE_QUERY_WRAPPERS_H

#include <stdbool.h>

bool wrappers_has_function(const char *function);
bool wrappers_has_file(const char *file);

#endif
