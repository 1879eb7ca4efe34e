#include "planner/executable.h"

#include "common/cursor.h"
#include "common/macros.h"
#include "decode/symbols/symbol_file.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

void require(bool condition)
{
    if (!condition)
        _exit(1);
}

static const Elf64_Phdr *segment_at(const struct executable *executable, uint64_t address)
{
    for (size_t i = 0; i < executable->segment_count; i++) {
        const Elf64_Phdr *segment = &executable->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

const uint8_t *executable_bytes(const struct executable *executable, uint64_t address, size_t *size)
{
    const Elf64_Phdr *segment = segment_at(executable, address);
    *size = 0;
    if (!segment || address - segment->p_vaddr >= segment->p_filesz)
        return NULL;
    *size = segment->p_filesz - (address - segment->p_vaddr);
    return executable->file + segment->p_offset + (address - segment->p_vaddr);
}

uint32_t executable_rights(const struct executable *executable, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(executable, address);
    return segment ? segment->p_flags : 0;
}

const struct function *executable_function_at(const struct executable *executable, uint64_t address)
{
    size_t before = ARRAY_COUNT_UP_TO(&executable->functions, struct function, start, address);
    const struct function *function =
        before ? ARRAY_AT(&executable->functions, struct function, before - 1) : NULL;
    return function && address < function->end ? function : NULL;
}

const struct function *executable_function_named(const struct executable *executable,
                                                 const char *part)
{
    ARRAY_EACH (&executable->functions, const struct function, function) {
        if (strstr(function->name, part))
            return function;
    }
    return NULL;
}

bool executable_mentions(const struct executable *executable, const char *text)
{
    size_t names;
    Elf_Scn *section = NULL;
    while (elf_getshdrstrndx(executable->elf, &names) == 0 &&
           (section = elf_nextscn(executable->elf, section))) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(executable->elf, names, header->sh_name) : NULL;
        const Elf_Data *data =
            name && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return memmem(data->d_buf, data->d_size, text, strlen(text));
    }
    return false;
}

static void add_function(struct executable *executable, struct function function)
{
    require(array_append(&executable->functions, sizeof function, &function, 1));
}

static void take_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct executable *executable = context;
    bool is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS && strstr(name, "tsd_tls"))
        executable->jemalloc_tls = *symbol;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    executable->has_symbols |= is_local;
    /* Those of the C runtime's start-up have neither a size nor unwind tables. */
    if (!symbol->st_size)
        require(array_append(&executable->other_starts, sizeof(uint64_t), &symbol->st_value, 1));
    else if (executable_rights(executable, symbol->st_value) & PF_X)
        add_function(executable,
                     (struct function){symbol->st_value, symbol->st_value + symbol->st_size, name,
                                       is_local && symbol->st_other == STV_DEFAULT});
}

static int by_address(const void *a, const void *b)
{
    const struct function *first = a;
    const struct function *second = b;
    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(first->end, second->end);
}

/* From the sorted table of .eh_frame_hdr, in the one encoding that linkers write. */
static void read_unwind_table(struct executable *executable, uint64_t header)
{
    static const uint8_t head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, header, &size);
    if (size < 2 * sizeof head || memcmp(bytes, head, sizeof head) != 0)
        return;
    struct cursor table = {bytes + 2 * sizeof head, .end = bytes + size};
    for (uint64_t left = cursor_fixed(&table, 4); left && !table.failed; left--) {
        uint64_t start = header + (uint64_t)(int32_t)cursor_fixed(&table, 8);
        require(array_append(&executable->other_starts, sizeof start, &start, 1));
    }
}

static void add_nameless(struct executable *executable)
{
    struct array nameless = {0};
    ARRAY_EACH (&executable->other_starts, const uint64_t, start) {
        size_t size;
        if (executable_rights(executable, *start) & PF_X &&
            executable_bytes(executable, *start, &size) &&
            !executable_function_at(executable, *start))
            require(array_append(&nameless, sizeof(struct function),
                                 &(struct function){*start, *start + size, "", false}, 1));
    }
    ARRAY_EACH (&nameless, const struct function, function)
        add_function(executable, *function);
    array_deinit(&nameless);
    array_sort(&executable->functions, sizeof(struct function), by_address);
    struct function *functions = executable->functions.items;
    for (size_t i = 1; i < executable->functions.count; i++) {
        if (!functions[i - 1].name[0])
            functions[i - 1].end = MIN(functions[i - 1].end, functions[i].start);
    }
}

static void add_slot(struct executable *executable, const Elf64_Rela *relocation, Elf_Scn *symbols)
{
    size_t index = ELF64_R_SYM(relocation->r_info);
    GElf_Sym symbol;
    if (!index) {
        require(map_put(&executable->slots, relocation->r_offset, (uint64_t)relocation->r_addend));
    } else if (gelf_getsym(elf_getdata(symbols, NULL), (int)index, &symbol)) {
        const char *name =
            elf_strptr(executable->elf, elf64_getshdr(symbols)->sh_link, symbol.st_name);
        require(symbol.st_shndx == SHN_UNDEF
                    ? name && map_put(&executable->imports, relocation->r_offset, (uintptr_t)name)
                    : map_put(&executable->slots, relocation->r_offset, symbol.st_value));
    }
}

/* A slot without a relocation of this form holds its address in the file. */
static void read_slots(struct executable *executable, const Elf64_Shdr *table)
{
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, table->sh_addr, &size);
    for (size_t at = 0; at + sizeof(uint64_t) <= MIN(size, table->sh_size);
         at += sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, bytes + at, sizeof address);
        require(!address || map_put(&executable->slots, table->sh_addr + at, address));
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(executable->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data = header && header->sh_type == SHT_RELA && header->sh_flags & SHF_ALLOC
                             ? elf_getdata(section, NULL)
                             : NULL;
        for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *relocation = (const Elf64_Rela *)data->d_buf + i;
            if (relocation->r_offset - table->sh_addr < table->sh_size)
                add_slot(executable, relocation, elf_getscn(executable->elf, header->sh_link));
        }
    }
}

static void read_tables(struct executable *executable)
{
    size_t names;
    require(elf_getshdrstrndx(executable->elf, &names) == 0);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(executable->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(executable->elf, names, header->sh_name) : NULL;
        if (name && (strcmp(name, ".got") == 0 || strcmp(name, ".got.plt") == 0))
            read_slots(executable, header);
    }
}

void executable_open(struct executable *executable, int fd, int debug_fd, bool near_path)
{
    elf_version(EV_CURRENT);
    *executable = (struct executable){.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)};
    executable->file = (const uint8_t *)elf_rawfile(executable->elf, &executable->file_size);
    executable->segments = elf64_getphdr(executable->elf);
    require(executable->file && executable->segments &&
            elf_getphdrnum(executable->elf, &executable->segment_count) == 0);
    uint64_t frames_header = 0;
    for (size_t i = 0; i < executable->segment_count; i++) {
        const Elf64_Phdr *segment = &executable->segments[i];
        require(segment->p_type != PT_LOAD ||
                (segment->p_offset <= executable->file_size &&
                 segment->p_filesz <= executable->file_size - segment->p_offset));
        frames_header = segment->p_type == PT_GNU_EH_FRAME ? segment->p_vaddr : frames_header;
    }
    char path[PATH_MAX] = "";
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    (void)!readlink(link, path, sizeof path - 1);
    static struct debug_files given;
    given = DEBUG_FILES_NONE;
    given.fd = debug_fd;
    struct symbol_file *symbols = symbol_file_create(fd, path, &given, near_path, true);
    require(symbols);
    symbol_file_each_symbol(symbols, take_symbol, executable);
    array_sort(&executable->functions, sizeof(struct function), by_address);
    read_unwind_table(executable, frames_header);
    add_nameless(executable);
    read_tables(executable);
}
