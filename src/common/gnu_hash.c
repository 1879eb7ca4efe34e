#include "common/gnu_hash.h"

#include "common/macros.h"

/* The table's first words. The Bloom filter follows, in words of 64 bits, then buckets and chains.
 */
enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, FILTER_SHIFT, HEADER_WORDS };
enum { MAX_CHAIN = 1 << 16 }; /* another process's table may be damaged */

static uint32_t word_at(const struct gnu_hash *table, uint64_t index)
{
    uint64_t address = table->address + index * sizeof(uint32_t);
    return table->read ? table->read(table->context, address) : *(const uint32_t *)address;
}

/* Indexes of words. `chains` is where the entry of symbol 0 would be. */
struct layout {
    uint32_t bucket_count;
    uint64_t buckets, chains;
};

static struct layout layout_of(const struct gnu_hash *table)
{
    uint32_t bucket_count = word_at(table, BUCKET_COUNT);
    uint64_t buckets = HEADER_WORDS + 2 * (uint64_t)word_at(table, FILTER_WORDS);
    return (struct layout){bucket_count, buckets,
                           buckets + bucket_count - word_at(table, FIRST_SYMBOL)};
}

static bool ends_chain(const struct gnu_hash *table, struct layout layout, uint32_t index)
{
    return word_at(table, layout.chains + index) & 1;
}

struct gnu_name gnu_hash_name(const char *text)
{
    uint32_t hash = 5381;
    for (const char *letter = text; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    return (struct gnu_name){text, hash};
}

bool gnu_hash_may_have(const struct gnu_hash *table, struct gnu_name name)
{
    uint64_t place =
        HEADER_WORDS + 2 * (uint64_t)(name.hash / 64 & (word_at(table, FILTER_WORDS) - 1));
    uint64_t word = word_at(table, place) | (uint64_t)word_at(table, place + 1) << 32;
    return word >> name.hash % 64 & word >> (name.hash >> word_at(table, FILTER_SHIFT) % 32) % 64 &
           1;
}

uint32_t gnu_hash_find(const struct gnu_hash *table, struct gnu_name name,
                       bool (*matches)(const void *context, uint32_t index, const char *name))
{
    uint32_t hash = name.hash;
    struct layout layout = layout_of(table);
    uint32_t index =
        layout.bucket_count ? word_at(table, layout.buckets + hash % layout.bucket_count) : 0;
    for (unsigned steps = 0; index && steps < MAX_CHAIN; steps++, index++) {
        /* The chain has each symbol's hash, but for the lowest bit. */
        if ((word_at(table, layout.chains + index) ^ hash) <= 1 &&
            matches(table->context, index, name.text))
            return index;
        if (ends_chain(table, layout, index))
            break;
    }
    return 0;
}

uint32_t gnu_hash_symbol_count(const struct gnu_hash *table)
{
    struct layout layout = layout_of(table);
    uint32_t last = 0;
    for (uint32_t i = 0; i < layout.bucket_count; i++) {
        uint32_t first = word_at(table, layout.buckets + i);
        last = MAX(first, last);
    }
    for (unsigned steps = 0; last && steps < MAX_CHAIN && !ends_chain(table, layout, last); steps++)
        last++;
    return last ? last + 1 : 0;
}
