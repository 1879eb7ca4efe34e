#include "common/map.h"

#include "common/memory.h"

#include <string.h>

static bool grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    larger.entries = memory_get(larger.capacity * sizeof *larger.entries);
    if (!larger.entries)
        return false;
    MAP_EACH (map, entry) {
        if (entry->value)
            *map_probe(&larger, entry->key) = *entry;
    }
    map_deinit(map);
    *map = larger;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count * 2 >= map->capacity && !map_get(map, key) && !grow(map))
        return false;
    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return true;
}

uint64_t map_remove(struct map *map, uint64_t key)
{
    uint64_t value = map_get(map, key);
    if (!value)
        return 0;

    /* Later entries of the run move back into the hole, so that no tombstones build up. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_probe(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t home = hash_u64(map->entries[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole] = (struct map_entry){0};
    map->count--;
    return value;
}

bool map_copy(const struct map *map, struct map *copy)
{
    *copy = (struct map){0};
    if (!map->entries)
        return true;
    struct map_entry *entries = memory_get(map->capacity * sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, map->entries, map->capacity * sizeof *entries);
    *copy = (struct map){entries, map->capacity, map->count};
    return true;
}

void map_deinit(struct map *map)
{
    memory_put(map->entries, map->capacity * sizeof *map->entries);
    *map = (struct map){0};
}
