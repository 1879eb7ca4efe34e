/* Names the addresses of one ELF file. Any call may end the process, so see symbol_reader.h. */
#ifndef DECODE_SYMBOLS_SYMBOL_FILE_H
#define DECODE_SYMBOLS_SYMBOL_FILE_H

#include "common/debug_files.h"
#include "common/debug_loss.h"
#include "decode/symbols/spelling.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol_frame {
    const char *function; /* demangled */
    const char *file;     /* NULL if unknown */
    uint32_t line;
    bool inlined;
};

struct symbol_file;

/*
 * Debug files that are not `given` are looked for by build id, and if `near_path` also beside
 * `path`. With `names_only`, no DWARF is read. NULL on failure, and errno is then ENOEXEC if it is
 * not ELF.
 */
struct symbol_file *symbol_file_create(int fd, const char *path, const struct debug_files *given,
                                       bool near_path, bool names_only);
void symbol_file_destroy(struct symbol_file *file);
bool symbol_file_has_names_only(const struct symbol_file *file);
/* False once memory has run short, or one of its files has been written: answers may be wrong. */
bool symbol_file_is_sound(const struct symbol_file *file);
/* Whether a debug file has come that was missing, so that a new one might know more. */
bool symbol_file_is_outdated(const struct symbol_file *file);

/*
 * The frames at a link-time address, innermost first; none rather than a guess. They are valid
 * until the next call. Each address is looked up only once.
 */
size_t symbol_file_find(struct symbol_file *file, uint64_t address,
                        const struct symbol_frame **out);
/* For an address that symbol_file_find has been given. */
enum debug_loss symbol_file_loss(const struct symbol_file *file, uint64_t address);

/* Gives every name of each frame at a link-time address, in order of depth. */
void symbol_file_spell(struct symbol_file *file, uint64_t address, struct spelling_sink sink);
/* The link-time address of the symbol with this name, or 0. */
uint64_t symbol_file_address(const struct symbol_file *file, const char *name);

/* The name lasts as long as the file. The symbol's value is its link-time address. */
typedef void symbol_taker(void *context, const char *name, const Elf64_Sym *symbol);
void symbol_file_each_symbol(struct symbol_file *file, symbol_taker *take, void *context);

struct symbol_variable {
    char *name; /* demangled, to free; NULL if there is none */
    uint64_t start, size;
};

/* The variable around a link-time address. */
struct symbol_variable symbol_file_variable(struct symbol_file *file, uint64_t address);

#endif
