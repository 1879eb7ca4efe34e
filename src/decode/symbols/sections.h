/*
 * The DWARF sections of an ELF file, unpacked. libdw gets these and not the file: before 0.189 it
 * cannot unpack zstd, and before 0.191 it cannot find a unit's part of a package. It would also
 * unpack sections that naming never reads, and open other files without checking their build.
 */
#ifndef DECODE_SYMBOLS_SECTIONS_H
#define DECODE_SYMBOLS_SECTIONS_H

#include "common/cursor.h"

#include <elfutils/libdw.h>

enum section {
    SECTION_INFO,
    SECTION_ABBREV,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_LINE,
    SECTION_LINE_STR,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_CU_INDEX,
    SECTION_COUNT
};

/* All zeros is one without any. A section that is missing or damaged is empty. */
struct sections {
    Elf *elf;
    struct cursor bytes[SECTION_COUNT];
    void *unpacked[SECTION_COUNT];
};

enum sections_kind {
    SECTIONS_WHOLE,   /* of a module or a debug file, which is mapped */
    SECTIONS_PACKAGE, /* of a .dwp file, which is mapped */
    SECTIONS_OBJECT,  /* of a .dwo file, which is copied, so the compiler may write it again */
};

/* `fd` may be closed afterwards. Sets errno to ENOMEM if there is no room to unpack. */
void sections_load(struct sections *sections, int fd, enum sections_kind kind);
void sections_deinit(struct sections *sections);
bool sections_has_dwarf(Elf *elf);
/* The section with this very name, as it is in the file. */
struct cursor sections_raw(Elf *elf, const char *name);
/* What follows the first `offset` bytes. It has failed if there are fewer. */
struct cursor sections_from(struct cursor section, uint64_t offset);

/* The bytes must outlast it. NULL on failure. */
Dwarf *sections_begin_dwarf(const struct cursor bytes[SECTION_COUNT]);
void sections_end_dwarf(Dwarf *dwarf);

#endif
