#include "clients/symbols/catalog.h"

#include "common/hash.h"
#include "common/io.h"
#include "common/map.h"
#include "common/strings.h"

#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int add_file(struct catalog *catalog, const char *path, bool is_named, struct error *error)
{
    int fd = elf_facts_open(path);
    if (fd < 0 && errno != ENOEXEC)
        return is_named ? error_system(error, "--symbols: cannot read %.800s", path) : 0;
    struct elf_facts facts;
    bool is_elf = fd >= 0 && elf_facts_read(fd, &facts);
    io_close(&fd);
    if (!is_elf)
        return is_named ? error_set(error, -EIO,
                                    "--symbols: %.800s is not a folder or a 64-bit ELF file", path)
                        : 0;
    struct catalog_file file = {strdup(path),     facts.build_id, facts.symbols,
                                facts.is_package, facts.is_cut,   .is_named = is_named};
    if (file.path && array_append(&catalog->files, sizeof file, &file, 1))
        return 0;
    free(file.path);
    return error_memory(error);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Follows links, which is what a .build-id folder consists of. `seen` has inodes. */
static int add_folder(struct catalog *catalog, const char *path, struct map *seen,
                      struct error *error)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return error_system(error, "--symbols: cannot read %.800s", path);
    int rc = 0;
    for (FTSENT *entry; rc == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR && entry->fts_level == FTS_ROOTLEVEL) {
            errno = entry->fts_errno;
            rc = error_system(error, "--symbols: cannot read %.800s", path);
        }
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_F)
            continue;
        const struct stat *file = entry->fts_statp;
        uint64_t key = hash_bytes(&file->st_ino, sizeof file->st_ino, file->st_dev);
        if (map_get(seen, key))
            fts_set(walk, entry, FTS_SKIP);
        else if (!map_put(seen, key, 1))
            rc = error_memory(error);
        else if (entry->fts_info == FTS_F)
            rc = add_file(catalog, entry->fts_path, false, error);
    }
    fts_close(walk);
    return rc;
}

int catalog_read(struct catalog *catalog, const cJSON *paths, struct error *error)
{
    clock_gettime(CLOCK_REALTIME_COARSE, &catalog->read_at);
    struct map seen = {0};
    int rc = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, paths) {
        const char *path = json_string(item);
        struct stat file;
        if (rc == 0)
            rc = stat(path, &file) == 0 && S_ISDIR(file.st_mode)
                     ? add_folder(catalog, path, &seen, error)
                     : add_file(catalog, path, true, error);
    }
    map_deinit(&seen);
    return rc;
}

void catalog_deinit(struct catalog *catalog)
{
    ARRAY_EACH (&catalog->files, struct catalog_file, file)
        free(file->path);
    array_deinit(&catalog->files);
}

bool catalog_resembles(const struct catalog_file *file, const char *module_path)
{
    const char *module = basename(module_path);
    const char *name = basename(file->path);
    return *module && string_starts_with(name, module) && strchr(".-_", name[strlen(module)]);
}
