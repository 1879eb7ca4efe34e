/*
 * Finds a loaded module's file, and the key that ties the two together. The key is a hash of the
 * module's head, which has the build id. Two builds without one may have the same head, so their
 * keys come from the file too. All but module_files_program need the definitions lock.
 */
#ifndef AGENT_CORE_MODULES_MODULE_FILES_H
#define AGENT_CORE_MODULES_MODULE_FILES_H

#include <link.h>
#include <stdbool.h>

struct module_head {
    const struct link_map *link_map;
    const uint8_t *start;
    size_t size;
};

/* A path by which to open the program's own file, once its module is known. */
const char *module_files_program(void);
/* Returns the file at the module's path, or -1. `*path` is valid until the next call. */
int module_files_open(const struct link_map *link_map, const char **path);
/*
 * `fd` may be -1. Unless `is_fresh` says that the module has only just been loaded, this checks
 * that it is the file that was. If that cannot be had, the key matches no file.
 */
uint64_t module_files_key(struct module_head head, const char *path, int fd, bool is_fresh);
void module_files_forget_unloaded(void);

#endif
