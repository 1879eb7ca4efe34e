#include "agent/core/modules/patch_x86_64.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/modules.h"

#include <string.h>
#include <sys/mman.h>

bool patch_begin(struct patch *patch, const struct link_map *module)
{
    const Elf64_Ehdr *elf = modules_header(module);
    if (!elf)
        return false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
    *patch = (struct patch){module, segments, .segments_end = segments + elf->e_phnum};
    return true;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)PAGE_BYTES;
}

int patch_protection_at(const struct patch *patch, uintptr_t address)
{
    int protection = PROT_NONE;
    address -= patch->module->l_addr;
    for (const Elf64_Phdr *part = patch->segments; part < patch->segments_end; part++) {
        if (part->p_type == PT_GNU_RELRO && address >= page_of(part->p_vaddr) &&
            address < page_of(part->p_vaddr + part->p_memsz))
            return PROT_READ;
        if (part->p_type == PT_LOAD && address - part->p_vaddr < part->p_memsz)
            protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                         (part->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void close_pages(struct patch *patch)
{
    if (patch->open_size)
        mprotect((void *)patch->open_start, patch->open_size, patch->open_protection);
    patch->open_size = 0;
}

static bool open_pages(struct patch *patch, uintptr_t address, size_t size)
{
    int protection = patch_protection_at(patch, address);
    if (address - patch->open_start < patch->open_size || protection & PROT_WRITE)
        return true;
    close_pages(patch);
    uintptr_t start = page_of(address);
    size = page_of(address + size - 1) + PAGE_BYTES - start;
    if (!protection || mprotect((void *)start, size, protection | PROT_WRITE) < 0)
        return false;
    patch->open_start = start;
    patch->open_size = size;
    patch->open_protection = protection;
    return true;
}

void patch_open(struct patch *patch, const void *table, size_t size)
{
    open_pages(patch, (uintptr_t)table, size);
}

void patch_swap(struct patch *patch, _Atomic uintptr_t *word, uintptr_t old, uintptr_t new)
{
    if (open_pages(patch, (uintptr_t)word, sizeof *word))
        atomic_compare_exchange_strong(word, &old, new);
    else
        patch->failed = true;
}

void patch_write(struct patch *patch, uintptr_t address, const uint8_t *bytes, size_t size)
{
    /* Both pages at once, if there are two, so that a failure leaves no half of an instruction. */
    if (address + size - patch->open_start > patch->open_size)
        close_pages(patch);
    if (!patch->failed && open_pages(patch, address, size))
        memcpy((void *)address, bytes, size);
    else
        patch->failed = true;
}

bool patch_end(struct patch *patch)
{
    close_pages(patch);
    return !patch->failed;
}

void patch_each_slot(const struct patch *patch, patch_visitor *visit, void *context)
{
    static const Elf64_Sxword tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const struct link_map *module = patch->module;
    const Elf64_Sym *symbols = dynsym_table(module, DT_SYMTAB);
    const char *names = dynsym_table(module, DT_STRTAB);
    for (size_t table = 0; table < ARRAY_SIZE(tables); table++) {
        const Elf64_Rela *slots = dynsym_table(module, tables[table][0]);
        size_t count = slots ? dynsym_number(module, tables[table][1]) / sizeof *slots : 0;
        /* The relative ones come first, and have no symbol. */
        for (size_t i = table ? 0 : dynsym_number(module, DT_RELACOUNT); i < count; i++) {
            uint64_t type = ELF64_R_TYPE(slots[i].r_info);
            if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64)
                visit(context, module->l_addr + slots[i].r_offset,
                      names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name, type == R_X86_64_64);
        }
    }
}
