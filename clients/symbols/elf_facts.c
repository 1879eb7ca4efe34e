#include "clients/symbols/elf_facts.h"

#include "common/macros.h"
#include "common/strings.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_CONTENTS = PATH_MAX + BUILD_ID_MAX_BYTES, CRC_STEP = 1 << 16 };

int elf_facts_open(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return -1;
    errno = ENOEXEC;
    return S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static void read_notes(int fd, uint64_t offset, uint64_t size, uint64_t alignment,
                       struct elf_facts *out)
{
    uint8_t notes[MAX_CONTENTS];
    size = MIN(size, sizeof notes);
    if (!*out->build_id.hex && read_at(fd, notes, size, offset) &&
        build_id_from_notes(notes, size, alignment, &out->build_id))
        out->build_id_end = offset + size;
}

/* Both links are a name, a NUL and some bytes. */
static void read_link(int fd, const Elf64_Shdr *section, bool is_shared, struct elf_facts *out)
{
    char contents[MAX_CONTENTS];
    size_t size = section->sh_size;
    if (size > sizeof contents || !read_at(fd, contents, size, section->sh_offset))
        return;
    size_t rest = strnlen(contents, size) + 1;
    if (is_shared && rest < size &&
        build_id_from_bytes((uint8_t *)contents + rest, size - rest, &out->shared_id)) {
        string_copy(out->shared_path, sizeof out->shared_path, contents);
    } else if (!is_shared && rest + sizeof out->debug_crc <= size) {
        string_copy(out->debug_name, sizeof out->debug_name, contents);
        memcpy(&out->debug_crc, contents + size - sizeof out->debug_crc, sizeof out->debug_crc);
    }
}

static void read_section(int fd, const Elf64_Shdr *section, uint64_t names, struct elf_facts *out)
{
    if (section->sh_type == SHT_NOTE)
        read_notes(fd, section->sh_offset, section->sh_size, section->sh_addralign, out);
    if (section->sh_type == SHT_SYMTAB)
        out->symbols = MAX(out->symbols, ELF_SYMBOL_TABLE);
    char name[32] = "";
    if (section->sh_type != SHT_PROGBITS || section->sh_flags & SHF_ALLOC ||
        pread(fd, name, sizeof name - 1, (off_t)(names + section->sh_name)) < 0)
        return;
    /* The file that dwz makes may have only strings. */
    if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0 ||
        (strcmp(name, ".debug_str") == 0 && !out->loaded_end))
        out->symbols = ELF_DWARF;
    else if (strcmp(name, ".debug_cu_index") == 0)
        out->is_package = true;
    else if (strcmp(name, ".gnu_debuglink") == 0)
        read_link(fd, section, false, out);
    else if (strcmp(name, ".gnu_debugaltlink") == 0)
        read_link(fd, section, true, out);
}

bool elf_facts_read(int fd, struct elf_facts *out)
{
    *out = (struct elf_facts){0};
    Elf64_Ehdr elf;
    if (!read_at(fd, &elf, sizeof elf, 0) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_type == ET_CORE)
        return false;
    Elf64_Phdr segment;
    for (size_t i = 0; i < elf.e_phnum; i++) {
        if (read_at(fd, &segment, sizeof segment, elf.e_phoff + i * sizeof segment) &&
            segment.p_type == PT_LOAD)
            out->loaded_end = MAX(out->loaded_end, segment.p_offset + segment.p_filesz);
    }
    Elf64_Shdr names;
    Elf64_Shdr section;
    out->is_cut = elf.e_shnum && !read_at(fd, &section, sizeof section,
                                          elf.e_shoff + (elf.e_shnum - 1U) * sizeof section);
    bool has_names = !out->is_cut &&
                     read_at(fd, &names, sizeof names, elf.e_shoff + elf.e_shstrndx * sizeof names);
    for (size_t i = 0; has_names && i < elf.e_shnum; i++) {
        if (read_at(fd, &section, sizeof section, elf.e_shoff + i * sizeof section))
            read_section(fd, &section, names.sh_offset, out);
    }
    /* Only now, since a debug file's segments may still describe the file that it came from. */
    for (size_t i = 0; i < elf.e_phnum && !*out->build_id.hex; i++) {
        if (read_at(fd, &segment, sizeof segment, elf.e_phoff + i * sizeof segment) &&
            segment.p_type == PT_NOTE)
            read_notes(fd, segment.p_offset, segment.p_filesz, segment.p_align, out);
    }
    return true;
}

uint32_t elf_facts_crc(int fd)
{
    uint8_t bytes[CRC_STEP];
    uLong crc = 0;
    off_t offset = 0;
    for (ssize_t size; (size = pread(fd, bytes, sizeof bytes, offset)) > 0; offset += size)
        crc = crc32(crc, bytes, (uInt)size);
    return (uint32_t)crc;
}
