/* Finds the file that a path would name on Windows. Uses only system calls. */
#ifndef AGENT_MONO_IOMAP_WINDOWS_PATH_H
#define AGENT_MONO_IOMAP_WINDOWS_PATH_H

#include <limits.h>
#include <stdbool.h>

/* False if there is none. With `may_be_new`, only the folder has to exist. */
bool windows_path_match(const char *path, bool may_be_new, char match[PATH_MAX]);

#endif
