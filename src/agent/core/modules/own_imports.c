/*
 * Binds the agent's own calls to libc itself. A program or a sanitizer may define functions of the
 * same names, which could allocate, or be called by us before they are ready.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "common/glibc/libraries.h"

#include <stddef.h>

static void rebind(const struct link_map *own, const struct link_map *libc)
{
    const Elf64_Sym *symbols = dynsym_table(own, DT_SYMTAB);
    const char *names = dynsym_table(own, DT_STRTAB);
    const Elf64_Rela *relocations = dynsym_table(own, DT_RELA);
    size_t count = dynsym_number(own, DT_RELASZ) / sizeof *relocations;

    for (const Elf64_Rela *slot = relocations; slot < relocations + count; slot++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(slot->r_info)];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx != SHN_UNDEF)
            continue;
        /* Nearly all are bound to libc already, whose code lies before its dynamic section. */
        uintptr_t bound = *(uintptr_t *)(own->l_addr + slot->r_offset);
        if (libc->l_addr && bound > libc->l_addr && bound < (uintptr_t)libc->l_ld)
            continue;
        const char *name = names + symbol->st_name;
        void *address =
            dynsym_definer(dynsym_first_module(), name) != libc ? dynsym_address(libc, name) : NULL;
        if (address)
            *(void **)(own->l_addr + slot->r_offset) = address;
    }
}

static void nothing(void)
{
}

/* The loader calls a resolver after the other relocations, and before it protects their slots. */
__attribute__((used)) static void (*resolve(void))(void)
{
    const struct link_map *own = dynsym_own_module();
    const struct link_map *libc = dynsym_definer(dynsym_first_module(), GLIBC_LIBC_SYMBOL);
    if (own && libc)
        rebind(own, libc);
    return nothing;
}

__attribute__((visibility("hidden"), ifunc("resolve"))) void own_imports_trigger(void);

/* A part keeps the resolver from being dropped by any linker. Nothing is left for it to find. */
const struct agent_part own_imports_part = {.find = own_imports_trigger};
