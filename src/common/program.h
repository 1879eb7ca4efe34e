/* Program files: finding them, and telling whether a library can be preloaded. No allocation. */
#ifndef COMMON_PROGRAM_H
#define COMMON_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

/* Looks `name` up as execvp would. */
bool program_find(const char *name, char path[PATH_MAX]);

/* Why the loader will not preload into this program, worded to follow its name; NULL if it will. */
const char *program_obstacle(const char *path);

/* The same, for the reasons that also make it drop LD_PRELOAD for the descendants. */
const char *program_privilege_obstacle(const char *path);
/* The same, for the reasons that also keep a library from being loaded later. */
const char *program_linkage_obstacle(const char *path);

enum { PROGRAM_MAX_INTERPRETER = 256 };
enum program_kind { PROGRAM_UNKNOWN, PROGRAM_ELF, PROGRAM_SCRIPT };

/* Gives a program's dynamic loader, or what follows a script's "#!". */
enum program_kind program_read_interpreter(const char *path, char out[PROGRAM_MAX_INTERPRETER]);

bool program_is_loader(const char *path);

/* The path of `relative`, taken from the folder that holds `file`. */
bool program_beside(const char *file, const char *relative, char path[PATH_MAX]);

#endif
