/* Symbol lookup in loaded modules. Unlike dlsym, it takes no lock, allocates nothing and leaves
 * dlerror alone. */
#ifndef AGENT_CORE_DYNSYM_H
#define AGENT_CORE_DYNSYM_H

#include <link.h>

struct link_map *dynsym_own_module(void);

/* The module's definition of `name`, in its default version; NULL if it has none. */
Elf64_Sym *dynsym_in(const struct link_map *module, const char *name);
/* The first module from `first` on that defines `name`, or NULL. */
struct link_map *dynsym_definer(struct link_map *first, const char *name);
/* The function that the program would have called without the agent's hook, or NULL. */
void *dynsym_next(const char *name);

/* NULL if `module` is, or does not define the name. */
void *dynsym_address(const struct link_map *module, const char *name);
/* The table that the dynamic section gives for a tag such as DT_SYMTAB, or NULL. */
void *dynsym_table(const struct link_map *module, Elf64_Sxword tag);

#endif
