#include "clients/symbols/refusals.h"

#include <string.h>

/* The module that the file was probably meant for, or NULL. */
static struct met_module *find_meant(const struct debug_search *search,
                                     const struct catalog_file *file)
{
    struct met_module *meant = NULL;
    ARRAY_EACH (&search->modules, struct met_module, module) {
        if (file->is_matched ? strcmp(file->build_id.hex, module->build_id.hex) == 0
                             : catalog_resembles(file, module->path))
            meant = meant && !meant->has_symbols ? meant : module;
    }
    return meant;
}

static struct met_module *find_without_id(const struct debug_search *search)
{
    ARRAY_EACH (&search->modules, struct met_module, module) {
        if (!*module->build_id.hex && *module->path == '/' && !module->has_symbols)
            return module;
    }
    return NULL;
}

static void refuse(const struct catalog_file *file, const struct met_module *meant,
                   refusals_printer *print)
{
    const char *id = file->build_id.hex;
    if (file->is_package)
        print("refused %s: a package must be named after its module, as app.dwp is after app",
              file->path);
    else if (!*id)
        print("refused %s: it has no build id, and no module's .gnu_debuglink has its checksum",
              file->path);
    else if (!meant)
        print("refused %s: it is of another build; no module has its build id, %s", file->path, id);
    else if (*meant->build_id.hex)
        print("refused %s: it is of another build; it has the build id %s, and %s has %s",
              file->path, id, meant->path, meant->build_id.hex);
    else
        print("refused %s: no build id of %s was recorded, so nothing shows that it is of that "
              "build; if it is, also give --symbols the file that ran",
              file->path, meant->path);
}

void refusals_tell(struct debug_search *search, refusals_printer *print)
{
    ARRAY_EACH (&search->catalog.files, const struct catalog_file, file) {
        if (!search->modules.count || (file->is_matched && (file->symbols || file->is_package)))
            continue;
        struct met_module *meant = find_meant(search, file);
        bool is_in_need = meant && !meant->has_symbols;
        if (!file->is_named && (!is_in_need || meant->is_told || !(file->symbols || file->is_cut)))
            continue;
        if (file->is_cut)
            print("refused %s: the file is cut short", file->path);
        else if (!file->is_matched)
            refuse(file, meant ?: find_without_id(search), print);
        else if (is_in_need)
            print("%s is of the right build, but it is stripped", file->path);
        if (meant)
            meant->is_told = true;
    }
}
