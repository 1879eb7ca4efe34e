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
/*
 * Returns the file that the module was loaded from, or -1. `*path` is valid until the next call.
 * `is_fresh` says that the program has only just started, so the file at an absolute path is it.
 */
int module_files_open(struct module_head head, bool is_fresh, const char **path);
/* `fd` is the module's file, or -1. Without it and a build id, the key may match no file. */
uint64_t module_files_key(struct module_head head, const char *path, int fd);
void module_files_forget_unloaded(void);

#endif
