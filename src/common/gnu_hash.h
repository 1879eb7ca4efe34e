/* ELF's table of symbols by name, DT_GNU_HASH, in this process or another. Calls nothing in libc.
 */
#ifndef COMMON_GNU_HASH_H
#define COMMON_GNU_HASH_H

#include <stdbool.h>
#include <stdint.h>

struct gnu_hash {
    uint64_t address;
    /* Gives 0 for a word that cannot be read. NULL if the table is in this process. */
    uint32_t (*read)(const void *context, uint64_t address);
    const void *context;
};

/* Hashed once, since a name is mostly sought in several tables. */
struct gnu_name {
    const char *text;
    uint32_t hash;
};

struct gnu_name gnu_hash_name(const char *text);
/* By the table's Bloom filter. False for most names that it lacks, and for none that it has. */
bool gnu_hash_may_have(const struct gnu_hash *table, struct gnu_name name);
/* The index of the first symbol that may have the name and that `matches` accepts, or 0. */
uint32_t gnu_hash_find(const struct gnu_hash *table, struct gnu_name name,
                       bool (*matches)(const void *context, uint32_t index, const char *name));
/* One more than the highest index in the table; 0 if it is empty. */
uint32_t gnu_hash_symbol_count(const struct gnu_hash *table);

#endif
