/* Symbol lookup in loaded modules. Unlike dlsym, it takes no lock, allocates nothing and leaves
 * dlerror alone. */
#ifndef AGENT_CORE_DYNSYM_H
#define AGENT_CORE_DYNSYM_H

#include <link.h>
#include <stdbool.h>

struct link_map *dynsym_own_module(void);
/* Whether the agent came by dlopen, and so is not ahead of libc. */
bool dynsym_loaded_late(void);

/* The module's definition of `name`, in its default version; NULL if it has none. */
Elf64_Sym *dynsym_in(const struct link_map *module, const char *name);
/* The first module from `first` on that defines `name`, or NULL. */
struct link_map *dynsym_definer(struct link_map *first, const char *name);
/* False if a module that the agent cannot get ahead of defines the name. */
bool dynsym_can_hook(const char *name);
/* For a part's `find`: the module and the function that would serve without our hook, or NULL. */
struct link_map *dynsym_behind(const char *name);
void *dynsym_next(const char *name);
/* As dynsym_next, but at any time. It takes the loader's lock for the list of modules. */
void *dynsym_next_now(const char *name);
/* glibc's own definition, whoever else has one. NULL if that needs a libpthread that is absent. */
void *dynsym_of_glibc(const char *name);
/* Hides a hook from what is loaded later, which then binds as it would without us. */
void dynsym_withdraw(const char *name);

/*
 * Before glibc 2.34, many functions are in libpthread, librt or libanl, which the program may load
 * later or never. This defines `real_NAME` for one that has up to four integer arguments. While
 * there is no such function, each call looks for it again, and else gives `result`.
 */
#define DYNSYM_DEFINE_REAL(name, type, result)                                                     \
    static __typeof__(type) *real_##name;                                                          \
    static int absent_##name(void *a, void *b, void *c, void *d)                                   \
    {                                                                                              \
        dynsym_function *found = (dynsym_function *)dynsym_next_now(#name);                        \
        if (!found)                                                                                \
            return result;                                                                         \
        real_##name = (void *)found;                                                               \
        return found(a, b, c, d);                                                                  \
    }
#define DYNSYM_FIND_REAL(name) real_##name = dynsym_next_or(#name, (void *)absent_##name);

typedef int dynsym_function(void *a, void *b, void *c, void *d);
void *dynsym_next_or(const char *name, void *otherwise);

/* NULL if `module` is, or does not define the name. */
void *dynsym_address(const struct link_map *module, const char *name);
/* The table that the dynamic section gives for a tag such as DT_SYMTAB, or NULL. */
void *dynsym_table(const struct link_map *module, Elf64_Sxword tag);
/* The number that it gives for a tag such as DT_RELASZ, or 0. */
size_t dynsym_number(const struct link_map *module, Elf64_Sxword tag);

#endif
