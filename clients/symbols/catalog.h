/* The ELF files under the paths of --symbols, by build id. */
#ifndef CLIENTS_SYMBOLS_CATALOG_H
#define CLIENTS_SYMBOLS_CATALOG_H

#include "clients/symbols/elf_facts.h"
#include "common/array.h"
#include "common/error.h"
#include "protocol/json.h"

#include <time.h>

struct catalog_file {
    char *path;
    struct build_id build_id;
    enum elf_symbols symbols;
    bool is_package, is_cut;
    bool is_named;   /* by the user, and not merely in a folder */
    bool is_matched; /* to a module */
};

/* All zeros is an empty one. */
struct catalog {
    struct array files;
    struct timespec read_at; /* as the times of files have it */
};

/* An error names a path that is neither a folder nor an ELF file. catalog_deinit is still due. */
int catalog_read(struct catalog *catalog, const cJSON *paths, struct error *error);
void catalog_deinit(struct catalog *catalog);

/* Whether it is called as a file for that module would be, such as app.debug for app. */
bool catalog_resembles(const struct catalog_file *file, const char *module_path);

#endif
