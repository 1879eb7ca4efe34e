/* An open-addressing map from any 64-bit key to a non-zero value. All zeros is an empty one. */
#ifndef COMMON_MAP_H
#define COMMON_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value; /* 0 marks a free entry */
};

struct map {
    struct map_entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
};

/* Free entries are visited too: skip those whose value is 0. */
#define MAP_EACH(map, entry)                                                                       \
    for (struct map_entry *entry = (map)->entries;                                                 \
         entry && entry < (map)->entries + (map)->capacity; entry++)

static inline uint64_t hash_u64(uint64_t key)
{
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ ((uint64_t)product >> 32);
}

/* Where a search for the key starts. The map must have entries. */
static inline struct map_entry *map_home(const struct map *map, uint64_t key)
{
    return &map->entries[hash_u64(key) & (map->capacity - 1)];
}

/* The key's entry, or the free one where it would go. The map must have entries. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = (size_t)(map_home(map, key) - map->entries);
    while (map->entries[index].key != key && map->entries[index].value)
        index = (index + 1) & mask;
    return &map->entries[index];
}

/* 0 if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->entries ? map_probe(map, key)->value : 0;
}

/* Adds or replaces. False when out of memory, and the map is then unchanged. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
/* Returns the value that the key had, or 0. */
uint64_t map_remove(struct map *map, uint64_t key);
bool map_copy(const struct map *map, struct map *copy);
void map_deinit(struct map *map);

#endif
