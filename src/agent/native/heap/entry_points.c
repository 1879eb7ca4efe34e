#include "agent/native/heap/entry_points.h"

#include "agent/core/modules/dynsym.h"

#include <string.h>

static bool has_family(const struct link_map *module, enum entry_family_id id)
{
    if (!dynsym_in(module, entry_families[id].points->name))
        return false;
    /* Other libraries have a tc_malloc or an mi_malloc too, with other parameters. */
    if (id == FAMILY_TCMALLOC)
        return dynsym_in(module, "tc_version") || dynsym_in(module, "tc_malloc_size");
    return id != FAMILY_MIMALLOC || dynsym_in(module, "mi_version") ||
           dynsym_in(module, "mi_usable_size");
}

static void find_each(const struct link_map *module, enum entry_family_id id, entry_taker *take)
{
    const struct entry_family *family = &entry_families[id];
    for (const struct entry_point *point = family->points; point < family->points + family->count;
         point++) {
        void *address = dynsym_address(module, point->name);
        /* glibc keeps it for old programs alone, so it has no default version. */
        if (!address && strcmp(point->name, "cfree") == 0)
            address = dynsym_address(module, "__libc_free");
        if (address)
            take(&(struct entry){point, module, .address = (uintptr_t)address});
    }
}

void entry_points_find(const struct link_map *module, bool with_standard, entry_taker *take)
{
    if (has_family(module, FAMILY_STANDARD)) {
        if (with_standard)
            find_each(module, FAMILY_STANDARD, take);
        find_each(module, FAMILY_EXTENSIONS, take);
    }
    for (enum entry_family_id id = FAMILY_JEMALLOC; id < FAMILY_COUNT; id++) {
        if (has_family(module, id))
            find_each(module, id, take);
    }
}

const char *entry_points_allocator(const struct link_map *module)
{
    for (enum entry_family_id id = FAMILY_JEMALLOC; id < FAMILY_COUNT; id++) {
        if (has_family(module, id))
            return entry_families[id].allocator;
    }
    return NULL;
}
