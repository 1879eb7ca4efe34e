#include "agent/mono/code/references.h"

#include "common/map.h"
#include "common/strings.h"

#include <limits.h>
#include <unistd.h>

static PRINTF(1, 2) bool exists(const char *format, ...)
{
    char path[PATH_MAX];
    STRING_FORMAT(path, format);
    return access(path, F_OK) == 0;
}

bool references_is_monos_own(MonoImage *image)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/mono/", mono_assembly_getrootdir());
    return string_starts_with(mono_image_get_filename(image), folder);
}

static bool is_installed(const char *name)
{
    const char *root = mono_assembly_getrootdir();
    return exists("%s/mono/gac/%s", root, name) || exists("%s/mono/4.5/Facades/%s.dll", root, name);
}

static MonoAssembly *load_beside(MonoImage *image, MonoAssemblyName *wanted)
{
    const char *file = mono_image_get_filename(image);
    const char *slash = strrchr(file, '/');
    const char *name = mono_assembly_name_get_name(wanted);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - file) : 0, file);
    bool is_there =
        slash && (exists("%s/%s.dll", folder, name) || exists("%s/%s.exe", folder, name));
    return is_there ? mono_assembly_load(wanted, folder, &(MonoImageOpenStatus){0}) : NULL;
}

static const char *search(MonoImage *image, struct map *seen)
{
    if (mono_image_is_dynamic(image) || references_is_monos_own(image) ||
        map_get(seen, (uintptr_t)image) || !map_put(seen, (uintptr_t)image, 1))
        return NULL;
    const char *missing = NULL;
    int count = mono_table_info_get_rows(mono_image_get_table_info(image, MONO_TABLE_ASSEMBLYREF));
    for (int row = 0; row < count && !missing; row++) {
        /* The type is opaque, and takes 80 bytes. */
        uint64_t room[32] = {0};
        MonoAssemblyName *wanted = (MonoAssemblyName *)room;
        mono_assembly_get_assemblyref(image, row, wanted);
        const char *name = mono_assembly_name_get_name(wanted);
        MonoAssembly *assembly = mono_assembly_loaded(wanted);
        if (assembly || (assembly = load_beside(image, wanted)))
            missing = search(mono_assembly_get_image(assembly), seen);
        else if (!is_installed(name))
            missing = name;
    }
    return missing;
}

const char *references_find_missing(MonoImage *image)
{
    struct map seen = {0};
    const char *missing = search(image, &seen);
    map_deinit(&seen);
    return missing;
}
