/* Rewrites words of a loaded module, such as the slots through which it calls other modules. */
#ifndef AGENT_CORE_MODULES_PATCH_X86_64_H
#define AGENT_CORE_MODULES_PATCH_X86_64_H

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct patch {
    const struct link_map *module;
    const Elf64_Phdr *segments, *segments_end;
    uintptr_t open_start, open_size; /* pages that have been made writable */
    int open_protection;
    bool failed;
};

/* False if the module's header cannot be found, as before the loader is done with it. */
bool patch_begin(struct patch *patch, const struct link_map *module);
/* Protects the module again. Returns whether every word could be written. */
bool patch_end(struct patch *patch);

/* PROT_NONE outside the module. */
int patch_protection_at(const struct patch *patch, uintptr_t address);
/* Spares many swaps within one read-only table their own changes of protection. */
void patch_open(struct patch *patch, const void *table, size_t size);
/* Other threads read the word meanwhile, and the program may be storing to it. */
void patch_swap(struct patch *patch, _Atomic uintptr_t *word, uintptr_t old, uintptr_t new);
/* For code, which no other thread may be running. */
void patch_write(struct patch *patch, uintptr_t address, const uint8_t *bytes, size_t size);

/* `is_variable`: the slot is a pointer of the module's own, which it may have changed. */
typedef void patch_visitor(void *context, uintptr_t slot, const char *name, bool is_variable);
/* Visits each word in which the loader puts the address of a symbol. */
void patch_each_slot(const struct patch *patch, patch_visitor *visit, void *context);

#endif
