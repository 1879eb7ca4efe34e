#include "agent/mono/imports.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/loader.h"
#include "agent/core/modules/patch_x86_64.h"

#include <string.h>

struct replacing {
    struct patch patch;
    const struct import *imports, *end;
};

static void replace(void *context, uintptr_t slot, const char *name, bool is_variable)
{
    struct replacing *replacing = context;
    for (const struct import *import = replacing->imports; import < replacing->end; import++) {
        if (is_variable || strcmp(name, import->name) != 0)
            continue;
        /* As the loader would bind it, so that a preloaded library still gets its turn. */
        if (!*import->original)
            *import->original = dynsym_address(dynsym_definer(_r_debug.r_map, name), name);
        _Atomic uintptr_t *word = (_Atomic uintptr_t *)slot;
        if (*import->original)
            patch_swap(&replacing->patch, word, atomic_load(word), (uintptr_t)import->replacement);
    }
}

bool imports_is_runtime(const struct dl_phdr_info *info)
{
    return info->dlpi_addr == dynsym_definer(_r_debug.r_map, "mono_profiler_create")->l_addr;
}

bool imports_replace(const struct dl_phdr_info *info, const struct import *imports, size_t count)
{
    /* The loader lists a module before it relocates it. */
    struct glibc_found_object found;
    struct replacing replacing = {.imports = imports, .end = imports + count};
    if (!loader_has_finished(info->dlpi_phdr, &found) ||
        !patch_begin(&replacing.patch, found.link_map))
        return false;
    patch_each_slot(&replacing.patch, replace, &replacing);
    patch_end(&replacing.patch);
    return true;
}
