/*
 * The managed objects of the memory where small ones were allocated, with an entry for each word.
 * Allocation goes through a nursery in order, so it goes through this table in order too.
 */
#ifndef DECODE_PROFILE_MANAGED_YOUNG_H
#define DECODE_PROFILE_MANAGED_YOUNG_H

#include "common/array.h"
#include "decode/profile/memory/live.h"

enum { YOUNG_PAGE_SIZE = 1024, YOUNG_WORD_SIZE = 8 };

/* Each entry is a block's size times LIVE_MAX_SITES, plus its site. */
struct young_page {
    uint64_t entries[YOUNG_PAGE_SIZE / YOUNG_WORD_SIZE];
};

/* All zeros is an empty one. */
struct young {
    struct array pages;
    struct map page_ids;           /* by address over YOUNG_PAGE_SIZE: the index plus one */
    uint64_t first_page, end_page; /* all lie between these */
};

/* NULL if the address has no page. */
ALWAYS_INLINE uint64_t *young_find(const struct young *young, uint64_t address)
{
    uint64_t page = address / YOUNG_PAGE_SIZE;
    if (page < young->first_page || page >= young->end_page)
        return NULL;
    uint64_t id = map_get(&young->page_ids, page);
    return id ? &ARRAY_AT(&young->pages, struct young_page, id - 1)
                     ->entries[address % YOUNG_PAGE_SIZE / YOUNG_WORD_SIZE]
              : NULL;
}

ALWAYS_INLINE uint64_t young_pack(struct live_block block)
{
    return block.size * LIVE_MAX_SITES + block.site;
}

ALWAYS_INLINE struct live_block young_unpack(uint64_t entry)
{
    return (struct live_block){entry / LIVE_MAX_SITES, entry % LIVE_MAX_SITES};
}

/* Adds the address's page, which takes over its objects from `live`. NULL when out of memory. */
uint64_t *young_add_page(struct young *young, struct live *live, uint64_t address);
/* Keeps its memory. */
void young_clear(struct young *young);
void young_deinit(struct young *young);

#endif
