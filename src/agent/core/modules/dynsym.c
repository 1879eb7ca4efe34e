#include "agent/core/modules/dynsym.h"

#include "common/glibc/libraries.h"
#include "common/gnu_hash.h"
#include "common/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { HIDDEN_VERSION = 0x8000 };

struct tables {
    Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *sysv_hash;
};

static void *table_of(const struct link_map *module, const Elf64_Dyn *entry)
{
    /* The loader relocates these entries, except in read-only modules such as the vDSO. */
    Elf64_Addr address = entry->d_un.d_ptr;
    return (void *)(address < module->l_addr ? address + module->l_addr : address);
}

void *dynsym_table(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return table_of(module, entry);
    }
    return NULL;
}

static struct tables tables_of(const struct link_map *module)
{
    struct tables tables = {0};
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table_of(module, entry);
        else if (entry->d_tag == DT_STRTAB)
            tables.names = table_of(module, entry);
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = table_of(module, entry);
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = table_of(module, entry);
    }
    return tables;
}

size_t dynsym_number(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* Not strcmp, which may be someone else's and not yet ready. */
static bool is_same(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

struct search {
    struct tables tables;
    dynsym_visitor *visit; /* NULL to stop at the default version */
    void *context;
};

static bool ends_search(const void *context, uint32_t index, const char *name)
{
    const struct search *search = context;
    const struct tables *tables = &search->tables;
    Elf64_Sym *symbol = &tables->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || !symbol->st_value ||
        !is_same(tables->names + symbol->st_name, name))
        return false;
    if (!search->visit)
        return !(tables->versions && (tables->versions[index] & HIDDEN_VERSION));
    search->visit(search->context, symbol);
    return false;
}

static Elf64_Sym *search_module(const struct link_map *module, struct gnu_name name,
                                dynsym_visitor *visit, void *context)
{
    /* Each process makes hundreds of lookups as it starts, and most of them end here. */
    struct gnu_hash table = {.address = (uintptr_t)dynsym_table(module, DT_GNU_HASH)};
    if (table.address && !gnu_hash_may_have(&table, name))
        return NULL;
    struct search search = {tables_of(module), visit, context};
    struct tables *tables = &search.tables;
    if (!tables->symbols || !tables->names)
        return NULL;
    /* A hook that serves only one version of a function is hidden, and has no other. */
    if (module->l_ld == _DYNAMIC)
        tables->versions = NULL;
    if (table.address) {
        table.context = &search;
        uint32_t index = gnu_hash_find(&table, name, ends_search);
        return index ? &tables->symbols[index] : NULL;
    }
    for (uint32_t index = 0; tables->sysv_hash && index < tables->sysv_hash[1]; index++) {
        if (ends_search(&search, index, name.text))
            return &tables->symbols[index];
    }
    return NULL;
}

Elf64_Sym *dynsym_in(const struct link_map *module, const char *name)
{
    return search_module(module, gnu_hash_name(name), NULL, NULL);
}

void dynsym_each_version(const struct link_map *module, const char *name, dynsym_visitor *visit,
                         void *context)
{
    search_module(module, gnu_hash_name(name), visit, context);
}

/* The loader puts the address of its own `_r_debug` into the program's dynamic section. */
static struct link_map *first_module_by_debug_entry(void)
{
    const Elf64_Phdr *parts = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    uintptr_t bias = 0;
    const Elf64_Dyn *entry = NULL;
    /* PT_PHDR comes first. */
    for (const Elf64_Phdr *part = parts; part < parts + count; part++) {
        if (part->p_type == PT_PHDR)
            bias = (uintptr_t)parts - part->p_vaddr;
        else if (part->p_type == PT_DYNAMIC)
            entry = (const Elf64_Dyn *)(bias + part->p_vaddr);
    }
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return ((struct r_debug *)entry->d_un.d_ptr)->r_map;
    }
    return NULL;
}

struct link_map *dynsym_first_module(void)
{
    return _r_debug.r_map ? _r_debug.r_map : first_module_by_debug_entry();
}

struct link_map *dynsym_own_module(void)
{
    struct link_map *module = dynsym_first_module();
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

struct link_map *dynsym_definer(struct link_map *first, const char *name)
{
    struct gnu_name hashed = gnu_hash_name(name);
    while (first && !search_module(first, hashed, NULL, NULL))
        first = first->l_next;
    return first;
}

void *dynsym_address(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = module ? dynsym_in(module, name) : NULL;
    if (!symbol)
        return NULL;
    Elf64_Addr address = module->l_addr + symbol->st_value;
    bool is_resolver = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    return is_resolver ? ((void *(*)(void))address)() : (void *)address;
}

struct link_map *dynsym_behind(const char *name)
{
    const struct link_map *own = dynsym_own_module();
    struct link_map *module = own ? dynsym_definer(own->l_next, name) : NULL;
    /* An agent that was loaded after libc is not in anyone's way. */
    if (!module && (module = dynsym_definer(_r_debug.r_map, name)) == own)
        return NULL;
    return module;
}

void *dynsym_next(const char *name)
{
    return dynsym_address(dynsym_behind(name), name);
}

void *dynsym_of_glibc(const char *name)
{
    void *found = dynsym_address(dynsym_definer(_r_debug.r_map, GLIBC_THREADS_SYMBOL), name);
    return found ? found : dynsym_address(dynsym_definer(_r_debug.r_map, GLIBC_LIBC_SYMBOL), name);
}

void dynsym_withdraw(const char *name)
{
    dynsym_withdraw_all(&name, 1);
}

void dynsym_withdraw_all(const char *const *names, size_t count)
{
    const struct link_map *own = dynsym_own_module();
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;
    for (size_t i = 0; i < count && !dynsym_loaded_late(); i++) {
        const Elf64_Sym *symbol = dynsym_in(own, names[i]);
        if (symbol) {
            start = MIN(start, (uintptr_t)&symbol->st_value & -(uintptr_t)PAGE_BYTES);
            end = MAX(end, (uintptr_t)(&symbol->st_value + 1));
        }
    }
    if (!end || mprotect((void *)start, end - start, PROT_READ | PROT_WRITE) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = dynsym_in(own, names[i]);
        if (symbol)
            symbol->st_value = 0; /* the loader passes over such symbols */
    }
    mprotect((void *)start, end - start, PROT_READ);
}

bool dynsym_loaded_late(void)
{
    /* Worked out at the start, since only then is the list of modules sure to hold still. */
    static enum { UNKNOWN, EARLY, LATE } when;
    if (when == UNKNOWN)
        when = dynsym_definer(dynsym_own_module(), GLIBC_LIBC_SYMBOL) ? EARLY : LATE;
    return when == LATE;
}

bool dynsym_can_hook(const char *name)
{
    /* An attach redirects calls between modules, and a program calls its own functions directly. */
    const struct link_map *first = dynsym_definer(_r_debug.r_map, name);
    return dynsym_loaded_late() ? first != _r_debug.r_map : first == dynsym_own_module();
}
