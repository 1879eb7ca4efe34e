#include "agent/mono/imports_x86_64.h"

#include "agent/core/dynsym.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)PAGE_BYTES;
}

static bool is_read_only(const struct dl_phdr_info *info, uintptr_t page)
{
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_RELRO)
            return page >= page_of(start) && page < page_of(start + part->p_memsz);
    }
    return false;
}

static void replace(const struct dl_phdr_info *info, uintptr_t slot, const struct import *import)
{
    /* As the loader would bind it, so that a preloaded library still gets its turn. */
    if (!*import->original)
        *import->original =
            dynsym_address(dynsym_definer(_r_debug.r_map, import->name), import->name);
    void *page = (void *)page_of(slot);
    bool is_locked = is_read_only(info, (uintptr_t)page);
    if (!*import->original || (is_locked && mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE)))
        return;
    __atomic_store_n((void **)slot, import->replacement, __ATOMIC_RELEASE);
    if (is_locked)
        mprotect(page, PAGE_BYTES, PROT_READ);
}

bool imports_replace(const struct dl_phdr_info *info, const struct import *imports, size_t count)
{
    /* The loader lists a module before it relocates it, but lets it be found only afterwards. */
    struct dl_find_object found;
    if (_dl_find_object((void *)info->dlpi_phdr, &found) != 0)
        return false;
    const struct link_map *module = found.dlfo_link_map;
    const Elf64_Sym *symbols = dynsym_table(module, DT_SYMTAB);
    const char *names = dynsym_table(module, DT_STRTAB);
    static const Elf64_Sxword tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t table = 0; table < 2; table++) {
        const Elf64_Rela *slots = dynsym_table(module, tags[table][0]);
        for (size_t i = 0; i < dynsym_number(module, tags[table][1]) / sizeof *slots; i++) {
            uint64_t kind = ELF64_R_TYPE(slots[i].r_info);
            if (kind != R_X86_64_JUMP_SLOT && kind != R_X86_64_GLOB_DAT)
                continue;
            const char *name = names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name;
            for (const struct import *import = imports; import < imports + count; import++) {
                if (strcmp(name, import->name) == 0)
                    replace(info, module->l_addr + slots[i].r_offset, import);
            }
        }
    }
    return true;
}
