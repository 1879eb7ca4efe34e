/* Symbol lookup in loaded modules. Unlike dlsym, it takes no lock, allocates nothing and leaves
 * dlerror alone. */
#ifndef AGENT_CORE_MODULES_DYNSYM_H
#define AGENT_CORE_MODULES_DYNSYM_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct link_map *dynsym_own_module(void);
/* For a resolver. A program that names `_r_debug` has a copy that is still empty then. */
struct link_map *dynsym_first_module(void);
/* Whether the agent came by dlopen, and so is not ahead of libc. */
bool dynsym_loaded_late(void);

/* The module's definition of `name`, in its default version; NULL if it has none. */
Elf64_Sym *dynsym_in(const struct link_map *module, const char *name);
typedef void dynsym_visitor(void *context, Elf64_Sym *symbol);
/* Visits all of its definitions of `name`. */
void dynsym_each_version(const struct link_map *module, const char *name, dynsym_visitor *visit,
                         void *context);
/* The first module from `first` on that defines `name`, or NULL. */
struct link_map *dynsym_definer(struct link_map *first, const char *name);
/* False if a module that the agent cannot get ahead of defines the name. */
bool dynsym_can_hook(const char *name);
/* For a part's `find`: the module and the function that would serve without our hook, or NULL. */
struct link_map *dynsym_behind(const char *name);
void *dynsym_next(const char *name);
/* glibc's own definition, whoever else has one. NULL if that needs a libpthread that is absent. */
void *dynsym_of_glibc(const char *name);
/* Hides a hook from what is loaded later, which then binds as it would without us. */
void dynsym_withdraw(const char *name);
void dynsym_withdraw_all(const char *const *names, size_t count);

/* NULL if `module` is, or does not define the name. */
void *dynsym_address(const struct link_map *module, const char *name);
/* The table that the dynamic section gives for a tag such as DT_SYMTAB, or NULL. */
void *dynsym_table(const struct link_map *module, Elf64_Sxword tag);
/* The number that it gives for a tag such as DT_RELASZ, or 0. */
size_t dynsym_number(const struct link_map *module, Elf64_Sxword tag);

#endif
