#include "decode/symbols/sections.h"

#include "common/strings.h"

#include <endian.h>
#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37. */
enum { COMPRESSED_WITH_ZSTD = 2 };

enum { NAME_BYTES = 24 };

static const char names[SECTION_COUNT][NAME_BYTES] = {
    [SECTION_INFO] = ".debug_info",         [SECTION_ABBREV] = ".debug_abbrev",
    [SECTION_STR] = ".debug_str",           [SECTION_STR_OFFSETS] = ".debug_str_offsets",
    [SECTION_LINE] = ".debug_line",         [SECTION_LINE_STR] = ".debug_line_str",
    [SECTION_ADDR] = ".debug_addr",         [SECTION_RANGES] = ".debug_ranges",
    [SECTION_RNGLISTS] = ".debug_rnglists", [SECTION_CU_INDEX] = ".debug_cu_index",
};

/* "" for a section without contents, and for a type unit's, which is in a group. */
static const char *name_of(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t table;
    const char *name = elf_getshdrstrndx(elf, &table) == 0 && gelf_getshdr(section, header) &&
                               header->sh_type != SHT_NOBITS && !(header->sh_flags & SHF_GROUP)
                           ? elf_strptr(elf, table, header->sh_name)
                           : NULL;
    return name ? name : "";
}

/* GNU's first way to mark a compressed section was a z in its name. */
static bool is_marked_by_name(const char *name)
{
    return string_starts_with(name, ".zdebug_");
}

static bool is_named(const char *name, enum section section, bool is_split)
{
    const char *stem = names[section] + 1;
    const char *suffix = is_split && section != SECTION_CU_INDEX ? ".dwo" : "";
    name += is_marked_by_name(name) ? 2 : name[0] == '.';
    return string_starts_with(name, stem) && strcmp(name + strlen(stem), suffix) == 0;
}

static struct cursor bytes_at(const void *start, size_t size)
{
    return start ? (struct cursor){start, .end = (const uint8_t *)start + size}
                 : (struct cursor){0};
}

static struct cursor bytes_of(Elf_Scn *section)
{
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data ? bytes_at(data->d_buf, data->d_size) : (struct cursor){0};
}

static bool unpack(uint64_t method, struct cursor packed, void *out, size_t size)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(out, size, packed.at, cursor_left(&packed)) == size;
    uLongf written = size;
    return method == ELFCOMPRESS_ZLIB &&
           uncompress(out, &written, packed.at, cursor_left(&packed)) == Z_OK && written == size;
}

static void take(struct sections *sections, enum section which, Elf_Scn *section)
{
    GElf_Shdr header = {0};
    const char *name = name_of(sections->elf, section, &header);
    struct cursor bytes = bytes_of(section);
    uint64_t method = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (header.sh_flags & SHF_COMPRESSED) {
        method = (uint32_t)cursor_fixed(&bytes, 8);
        size = cursor_fixed(&bytes, 8);
        cursor_take(&bytes, 8); /* the alignment */
    } else if (is_marked_by_name(name)) {
        cursor_take(&bytes, strlen("ZLIB"));
        size = be64toh(cursor_fixed(&bytes, 8));
    } else {
        sections->bytes[which] = bytes;
        return;
    }
    void *out = sections->unpacked[which] = size ? malloc(size) : NULL;
    if (out && unpack(method, bytes, out, size))
        sections->bytes[which] = bytes_at(out, size);
}

/* The last, since a .dwo file may have a section for each type unit before that of the code. */
static Elf_Scn *find(Elf *elf, enum section which, bool is_split)
{
    Elf_Scn *found = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (is_named(name_of(elf, section, &(GElf_Shdr){0}), which, is_split))
            found = section;
    }
    return found;
}

void sections_load(struct sections *sections, int fd, enum sections_kind kind)
{
    *sections = (struct sections){
        .elf = elf_begin(fd, kind == SECTIONS_OBJECT ? ELF_C_READ : ELF_C_READ_MMAP, NULL)};
    bool is_split = kind != SECTIONS_WHOLE;
    for (enum section which = 0; which < SECTION_COUNT; which++) {
        /* The lines of a split unit stay with its skeleton. */
        Elf_Scn *section =
            is_split && which == SECTION_LINE ? NULL : find(sections->elf, which, is_split);
        if (section)
            take(sections, which, section);
    }
    elf_cntl(sections->elf, ELF_C_FDDONE);
}

void sections_deinit(struct sections *sections)
{
    for (enum section which = 0; which < SECTION_COUNT; which++)
        free(sections->unpacked[which]);
    elf_end(sections->elf);
    *sections = (struct sections){0};
}

bool sections_has_dwarf(Elf *elf)
{
    return find(elf, SECTION_INFO, false);
}

struct cursor sections_raw(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (strcmp(name_of(elf, section, &(GElf_Shdr){0}), name) == 0)
            return bytes_of(section);
    }
    return (struct cursor){0};
}

struct cursor sections_from(struct cursor section, uint64_t offset)
{
    section.failed |= !section.at;
    cursor_take(&section, offset);
    return section;
}

/* An ELF file with an empty section for each name. */
static struct outline {
    Elf64_Ehdr header;
    Elf64_Shdr none, name_table, sections[SECTION_COUNT];
    char names[SECTION_COUNT][NAME_BYTES];
} outline;

static void fill_outline(void)
{
    outline.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct outline, none),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2 + SECTION_COUNT,
        .e_shstrndx = 1};
    outline.name_table = (Elf64_Shdr){.sh_name = NAME_BYTES - 1,
                                      .sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct outline, names),
                                      .sh_size = sizeof names};
    for (enum section which = 0; which < SECTION_COUNT; which++)
        outline.sections[which] =
            (Elf64_Shdr){.sh_name = which * NAME_BYTES, .sh_type = SHT_PROGBITS};
    memcpy(outline.names, names, sizeof names);
}

static void point_at(Elf_Data *data, struct cursor bytes)
{
    if (data) {
        data->d_buf = (void *)bytes.at;
        data->d_size = cursor_left(&bytes);
    }
}

Dwarf *sections_begin_dwarf(const struct cursor bytes[SECTION_COUNT])
{
    if (!outline.header.e_version)
        fill_outline();
    Elf *elf = elf_memory((char *)&outline, sizeof outline);
    /* Not the index of a package: a newer libdw would apply it to parts that are cut out already.
     */
    for (enum section which = 0; which < SECTION_CU_INDEX; which++) {
        /* libdw asks for one or the other, depending on its version. */
        Elf_Scn *section = elf_getscn(elf, 2 + which);
        point_at(elf_rawdata(section, NULL), bytes[which]);
        point_at(elf_getdata(section, NULL), bytes[which]);
    }
    /* libdw looks for the file's folder, and its failure would hide an earlier ENOMEM. */
    int cause = errno;
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    errno = cause == ENOMEM ? cause : errno;
    if (!dwarf)
        elf_end(elf);
    return dwarf;
}

void sections_end_dwarf(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}
