#include "daemon/inspect/scan/library.h"

#include "common/macros.h"

#include <elf.h>
#include <string.h>

enum { MAX_SEGMENTS = 32, MAX_TAGS = 256, MAX_RELOCATIONS = 1 << 16 };

struct tables {
    uint64_t relocations, relocations_size, symbols;
};

/* The loader adds the base to these addresses, unless the section is read-only. */
static struct tables read_tables(const struct memory *memory, uint64_t base, uint64_t dynamic)
{
    struct tables tables = {0};
    Elf64_Dyn tag;
    for (size_t i = 0; i < MAX_TAGS &&
                       memory_read(memory, dynamic + i * sizeof tag, &tag, sizeof tag) && tag.d_tag;
         i++) {
        uint64_t address = tag.d_un.d_ptr + (tag.d_un.d_ptr < base ? base : 0);
        if (tag.d_tag == DT_RELA)
            tables.relocations = address;
        else if (tag.d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (tag.d_tag == DT_RELASZ)
            tables.relocations_size = tag.d_un.d_val;
    }
    return tables;
}

/* The loader has written the offset of one of its variables where its code reads it. 0 if not. */
static uint64_t find_tls_offset(const struct memory *memory, uint64_t base, struct tables tables)
{
    Elf64_Rela entry;
    for (size_t i = MIN(tables.relocations_size / sizeof entry, MAX_RELOCATIONS); i-- > 0;) {
        /* From the end, since the many relative ones come first. */
        if (!memory_read(memory, tables.relocations + i * sizeof entry, &entry, sizeof entry))
            break;
        Elf64_Sym symbol;
        uint64_t index = ELF64_R_SYM(entry.r_info);
        uint64_t offset;
        if (ELF64_R_TYPE(entry.r_info) == R_X86_64_TPOFF64 &&
            memory_read(memory, tables.symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
            (!index || symbol.st_shndx != SHN_UNDEF) &&
            memory_read(memory, base + entry.r_offset, &offset, sizeof offset))
            return offset - symbol.st_value - (uint64_t)entry.r_addend;
    }
    return 0;
}

static void widen(struct span *span, uint64_t start, uint64_t size)
{
    *span = (struct span){span->end ? span->start : start, start + size};
}

bool library_read(const struct memory *memory, uint64_t start, struct library *out)
{
    Elf64_Ehdr elf;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!memory_read(memory, start, &elf, sizeof elf) || memcmp(&elf, ELFMAG, SELFMAG) != 0 ||
        elf.e_phnum > MAX_SEGMENTS ||
        !memory_read(memory, start + elf.e_phoff, segments, elf.e_phnum * sizeof *segments))
        return false;
    *out = (struct library){0};
    uint64_t dynamic = 0;
    uint64_t tls_size = 0;
    for (const Elf64_Phdr *part = segments; part < segments + elf.e_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_flags & (PF_W | PF_X))
            widen(part->p_flags & PF_W ? &out->data : &out->code, start + part->p_vaddr,
                  part->p_memsz);
        else if (part->p_type == PT_DYNAMIC)
            dynamic = start + part->p_vaddr;
        else if (part->p_type == PT_TLS)
            tls_size = part->p_memsz;
    }
    if (tls_size)
        out->tls_offset = find_tls_offset(memory, start, read_tables(memory, start, dynamic));
    out->tls_size = out->tls_offset ? tls_size : 0;
    return true;
}
