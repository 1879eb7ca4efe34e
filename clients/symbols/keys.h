/* Recognizes a module's file by the module's key, where a profile has no build id for it. */
#ifndef CLIENTS_SYMBOLS_KEYS_H
#define CLIENTS_SYMBOLS_KEYS_H

#include "clients/symbols/elf_facts.h"
#include "protocol/debug_requests.h"

/* Whether this is the file that was loaded, or a copy of one that has a build id. */
bool keys_match(const struct debug_module *module, int fd, const struct elf_facts *facts);
/* Whether the module is what strip(1) makes of this file. Takes some milliseconds. */
bool keys_match_stripped(const struct debug_module *module, int fd, const struct elf_facts *facts);

#endif
