/* What an ELF file says about its build and its symbols. Reads only headers, and maps nothing. */
#ifndef CLIENTS_SYMBOLS_ELF_FACTS_H
#define CLIENTS_SYMBOLS_ELF_FACTS_H

#include "common/build_id.h"

#include <limits.h>

/* From the least useful to the most. */
enum elf_symbols { ELF_NO_SYMBOLS, ELF_SYMBOL_TABLE, ELF_DWARF };

struct elf_facts {
    struct build_id build_id;
    uint64_t build_id_end; /* the offset at which the notes that hold it end */
    uint64_t loaded_end;   /* and that at which the last segment ends */
    enum elf_symbols symbols;
    bool is_package; /* of split DWARF, a .dwp file */
    bool is_cut;     /* so that it lacks its table of sections, and with that all symbols */

    /* From .gnu_debuglink; empty if there is none. */
    char debug_name[NAME_MAX + 1];
    uint32_t debug_crc;
    /* From .gnu_debugaltlink: the DWARF that it shares with other modules. */
    char shared_path[PATH_MAX];
    struct build_id shared_id;
};

/* Returns a descriptor, or -1. It opens no pipe or device, for which errno is ENOEXEC. */
int elf_facts_open(const char *path);
/* False unless it is a 64-bit program, library or debug file. */
bool elf_facts_read(int fd, struct elf_facts *out);
/* The checksum that .gnu_debuglink would have for this file. */
uint32_t elf_facts_crc(int fd);

#endif
