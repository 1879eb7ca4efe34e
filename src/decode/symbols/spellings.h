/* The parts of symbol_file_spell. Each takes NULL for a name. */
#ifndef DECODE_SYMBOLS_SPELLINGS_H
#define DECODE_SYMBOLS_SPELLINGS_H

#include "decode/symbols/spelling.h"

#include <libelf.h>
#include <stdbool.h>

void spell_function(struct spelling_sink sink, unsigned depth, const char *symbol);
/* Valgrind knows an inlined function only by the name in its declaration. */
void spell_inlined(struct spelling_sink sink, unsigned depth, const char *declared_name);
void spell_source(struct spelling_sink sink, unsigned depth, const char *path, unsigned line);
/* The path that it was loaded by, that of its soname, and that of the file behind the links. */
void spell_module(struct spelling_sink sink, unsigned depth, const char *path, int fd, Elf *elf);

#endif
