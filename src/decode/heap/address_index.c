#include "decode/heap/address_index.h"

#include "common/macros.h"

enum { WORD_SIZE = 8, STRETCH_SIZE = 64 * WORD_SIZE, PAGE_STRETCHES = 8 };
enum { PAGE_SIZE = PAGE_STRETCHES * STRETCH_SIZE };

struct stretch {
    uint64_t starts;
    uint32_t first_object;
};

/* NULL if no object starts on that page. */
ALWAYS_INLINE struct stretch *stretch_at(const struct address_index *index, uint64_t address)
{
    uint64_t first = map_get(&index->pages, address / PAGE_SIZE);
    return first ? ARRAY_AT(&index->stretches, struct stretch,
                            first - 1 + address / STRETCH_SIZE % PAGE_STRETCHES)
                 : NULL;
}

ALWAYS_INLINE uint64_t bit_of(uint64_t address)
{
    return UINT64_C(1) << address / WORD_SIZE % 64;
}

/* NULL when out of memory. */
static struct stretch *reach_stretch(struct address_index *index, uint64_t address)
{
    struct stretch *stretch = stretch_at(index, address);
    size_t first = index->stretches.count;
    if (!stretch && array_extend(&index->stretches, sizeof *stretch, PAGE_STRETCHES) &&
        map_put(&index->pages, address / PAGE_SIZE, first + 1))
        stretch = stretch_at(index, address);
    return stretch;
}

bool address_index_init(struct address_index *index, const struct graph *graph)
{
    *index = (struct address_index){0};
    const uint64_t *addresses = graph->addresses;
    for (uint32_t object = 0; object < graph->count;) {
        uint64_t address = addresses[object];
        struct stretch *stretch = reach_stretch(index, address);
        if (!stretch)
            return false;
        if (stretch->starts) {
            if (!map_put(&index->strays, address / WORD_SIZE, ++object))
                return false;
            continue;
        }
        stretch->first_object = object;
        uint64_t starts = 0;
        while (object < graph->count &&
               addresses[object] / STRETCH_SIZE == address / STRETCH_SIZE &&
               bit_of(addresses[object]) > starts)
            starts |= bit_of(addresses[object++]);
        stretch->starts = starts;
    }
    return true;
}

void address_index_deinit(struct address_index *index)
{
    map_deinit(&index->pages);
    array_deinit(&index->stretches);
    map_deinit(&index->strays);
}

void address_index_find(const struct address_index *index, const uint64_t *addresses, size_t count,
                        uint32_t *objects)
{
    for (size_t i = 0; i < count; i++) {
        const struct stretch *stretch = stretch_at(index, addresses[i]);
        uint64_t starts = stretch ? stretch->starts : 0;
        uint64_t bit = bit_of(addresses[i]);
        objects[i] =
            LIKELY(starts & bit)
                ? stretch->first_object + (uint32_t)__builtin_popcountll(starts & (bit - 1))
                : (uint32_t)map_get(&index->strays, addresses[i] / WORD_SIZE) - 1;
    }
}
