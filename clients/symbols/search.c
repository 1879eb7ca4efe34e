#include "clients/symbols/search.h"

#include "clients/symbols/keys.h"
#include "common/debug_places.h"
#include "common/hash.h"
#include "common/strings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The search for one file. */
struct lookup {
    struct debug_search *search;
    const char *name; /* of the module */
    struct build_id build_id;
    /* From the module's own file. Without a build id, the checksum tells its debug file. */
    char link_name[NAME_MAX + 1];
    uint32_t link_crc;
    char own_path[PATH_MAX]; /* where that file is now; empty if it is not at hand */

    int fd; /* the best so far; -1 if there is none */
    char path[PATH_MAX];
    struct elf_facts facts;
    bool is_unusual;
};

int debug_search_init(struct debug_search *search, const cJSON *paths, struct error *error)
{
    *search = (struct debug_search){.paths = paths};
    return catalog_read(&search->catalog, paths, error);
}

void debug_search_deinit(struct debug_search *search)
{
    catalog_deinit(&search->catalog);
    ARRAY_EACH (&search->modules, struct met_module, module)
        free(module->path);
    array_deinit(&search->modules);
    map_deinit(&search->met_keys);
}

void debug_search_note_trouble(struct debug_search *search, const char *format, ...)
{
    struct error error;
    STRING_FORMAT(error.message, format);
    if (!strstr(search->trouble.message, error.message))
        STRING_APPEND(search->trouble.message, "; ", "%s", error.message);
}

static bool is_done(const struct lookup *lookup)
{
    return lookup->fd >= 0 && lookup->facts.symbols == ELF_DWARF;
}

/* Takes `fd`, a file of the right build. */
static void keep_best(struct lookup *lookup, int fd, const char *path,
                      const struct elf_facts *facts, bool is_unusual)
{
    if (lookup->fd >= 0 && facts->symbols <= lookup->facts.symbols) {
        close(fd);
        return;
    }
    io_close(&lookup->fd);
    lookup->fd = fd;
    lookup->facts = *facts;
    lookup->is_unusual = is_unusual;
    /* The daemon has another working directory. */
    if (*path == '/' || !realpath(path, lookup->path))
        string_copy(lookup->path, sizeof lookup->path, path);
}

enum verdict { OTHER_BUILD, CUT_SHORT, USABLE };

static enum verdict consider(struct lookup *lookup, const char *path, bool is_unusual)
{
    struct elf_facts facts;
    int fd = elf_facts_open(path);
    bool fits =
        fd >= 0 && elf_facts_read(fd, &facts) &&
        strcmp(facts.build_id.hex, lookup->build_id.hex) == 0 &&
        (*facts.build_id.hex || (*lookup->link_name && elf_facts_crc(fd) == lookup->link_crc));
    enum verdict verdict = !fits ? OTHER_BUILD : facts.is_cut ? CUT_SHORT : USABLE;
    if (verdict == USABLE)
        keep_best(lookup, fd, path, &facts, is_unusual);
    else
        io_close(&fd);
    return verdict;
}

static void consider_usual(void *lookup, const char *path)
{
    if (!is_done(lookup))
        consider(lookup, path, false);
}

static void consider_unusual(void *lookup, const char *path)
{
    if (!is_done(lookup))
        consider(lookup, path, true);
}

static void consider_given(struct lookup *lookup)
{
    ARRAY_EACH (&lookup->search->catalog.files, struct catalog_file, file) {
        /* A checksum takes the whole file, so only a likely one is read. */
        bool is_likely = *file->build_id.hex ||
                         (*lookup->link_name &&
                          (file->is_named || strcmp(basename(file->path), lookup->link_name) == 0));
        if (is_likely && strcmp(file->build_id.hex, lookup->build_id.hex) == 0)
            file->is_matched |= consider(lookup, file->path, true) != OTHER_BUILD;
    }
    if (lookup->fd < 0)
        return;
    struct lookup given = *lookup;
    debug_places_of_module((struct debug_places){consider_unusual, lookup}, given.path,
                           given.facts.debug_name, false);
}

static void consider_installed(struct lookup *lookup)
{
    debug_places_by_id((struct debug_places){consider_usual, lookup}, &lookup->build_id, ".debug");
}

static void consider_near(struct lookup *lookup, const char *path)
{
    debug_places_of_module((struct debug_places){consider_usual, lookup}, path, lookup->link_name,
                           *lookup->build_id.hex);
}

static void consider_servers(struct lookup *lookup)
{
    struct debug_search *search = lookup->search;
    if (!*lookup->build_id.hex || is_done(lookup) || !download_is_enabled())
        return;
    char path[PATH_MAX];
    struct error error;
    int rc = download_find(&search->downloads, &lookup->build_id, lookup->name, &error, path);
    if (rc < 0 && rc != -ENOENT)
        debug_search_note_trouble(search, "%s", error.message);
    enum verdict verdict = rc == 0 ? consider(lookup, path, true) : USABLE;
    if (verdict != USABLE)
        debug_search_note_trouble(
            search,
            "refused %.500s, which a server of DEBUGINFOD_URLS sent for %.255s: it is %s; "
            "delete it to have the servers asked again",
            path, lookup->name, verdict == CUT_SHORT ? "cut short" : "not of that build");
}

/* -1 unless it is sure to be the module's. */
static int open_own(const struct debug_module *module, const struct build_id *id,
                    struct elf_facts *facts)
{
    int fd = module->fd >= 0        ? fcntl(module->fd, F_DUPFD_CLOEXEC, 0)
             : *module->path == '/' ? elf_facts_open(module->path)
                                    : -1;
    if (fd >= 0 && elf_facts_read(fd, facts) &&
        (*id->hex ? strcmp(facts->build_id.hex, id->hex) == 0
                  : module->fd >= 0 || keys_match(module, fd, facts)))
        return fd;
    io_close(&fd);
    return -1;
}

/* An earlier version recorded no build id. The file that ran has it, and the key tells that file.
 */
static void recognize(struct lookup *lookup, const struct debug_module *module)
{
    ARRAY_EACH (&lookup->search->catalog.files, const struct catalog_file, file) {
        struct elf_facts facts;
        int fd = *file->build_id.hex && !*lookup->build_id.hex ? elf_facts_open(file->path) : -1;
        bool is_likely = file->symbols && (file->is_named || catalog_resembles(file, module->path));
        if (fd >= 0 && elf_facts_read(fd, &facts) &&
            (keys_match(module, fd, &facts) ||
             (is_likely && keys_match_stripped(module, fd, &facts))))
            lookup->build_id = facts.build_id;
        io_close(&fd);
    }
}

/* A run may build a program, and put its debug file in one of the folders, before it starts it. */
static void refresh_catalog(struct debug_search *search, int module_fd)
{
    struct stat file;
    struct timespec then = search->catalog.read_at;
    if (!search->paths || fstat(module_fd, &file) < 0 ||
        (COMPARE(file.st_ctim.tv_sec, then.tv_sec) ?: COMPARE(file.st_ctim.tv_nsec, then.tv_nsec)) <
            0)
        return;
    struct catalog fresh = {0};
    if (catalog_read(&fresh, search->paths, &(struct error){0}) < 0) {
        catalog_deinit(&fresh);
        return;
    }
    catalog_deinit(&search->catalog);
    search->catalog = fresh;
}

/* A package has no build id. The reader takes only the units that have the ids it looks for. */
static struct catalog_file *find_package(const struct debug_search *search, const char *module_path)
{
    struct catalog_file *found = NULL;
    ARRAY_EACH (&search->catalog.files, struct catalog_file, file) {
        if (file->is_package && catalog_resembles(file, module_path) && !(found && found->is_named))
            found = file;
    }
    return found;
}

static uint64_t key_of(const struct debug_module *module)
{
    return hash_text(module->path, hash_text(module->build_id, module->key));
}

static void note(const struct lookup *lookup, const struct debug_module *module)
{
    struct debug_search *search = lookup->search;
    if (map_get(&search->met_keys, key_of(module)))
        return;
    struct catalog_file *package = find_package(search, module->path);
    if (package)
        package->is_matched = true;
    struct met_module met = {strdup(module->path), lookup->build_id,
                             .has_symbols = package || (lookup->fd >= 0 && lookup->facts.symbols)};
    if (met.path && array_append(&search->modules, sizeof met, &met, 1))
        map_put(&search->met_keys, key_of(module), search->modules.count);
    else
        free(met.path);
}

/* Looks among the paths of --symbols, and at the module's own file. */
static void begin(struct lookup *lookup, struct debug_search *search,
                  const struct debug_module *module)
{
    *lookup = (struct lookup){search, basename(module->path), .fd = -1};
    build_id_parse(module->build_id, &lookup->build_id);
    struct elf_facts facts;
    int own = open_own(module, &lookup->build_id, &facts);
    if (own >= 0) {
        lookup->build_id = facts.build_id;
        memcpy(lookup->link_name, facts.debug_name, sizeof lookup->link_name);
        lookup->link_crc = facts.debug_crc;
        debug_places_current_path(own, lookup->own_path);
    } else if (!*lookup->build_id.hex) {
        recognize(lookup, module);
    }
    if (module->fd >= 0)
        refresh_catalog(search, module->fd);
    consider_given(lookup);
    note(lookup, module);
    if (own >= 0)
        keep_best(lookup, own, module->path, &facts, false);
    const char *shared_id = lookup->facts.shared_id.hex;
    ARRAY_EACH (&search->catalog.files, struct catalog_file, file)
        file->is_matched |= *shared_id && strcmp(file->build_id.hex, shared_id) == 0;
}

bool debug_search_meet(struct debug_search *search, const struct debug_module *module)
{
    if (search->paths && !map_get(&search->met_keys, key_of(module))) {
        struct lookup lookup;
        begin(&lookup, search, module);
        io_close(&lookup.fd);
    }
    uint64_t number = map_get(&search->met_keys, key_of(module));
    return number && ARRAY_AT(&search->modules, struct met_module, number - 1)->has_symbols;
}

static void find_shared(const struct lookup *main, struct lookup *shared)
{
    const char *path = main->facts.shared_path;
    *shared = (struct lookup){main->search, main->name, main->facts.shared_id, .fd = -1};
    if (!is_done(main))
        return;
    if (!*shared->build_id.hex) {
        const struct catalog_file *package = find_package(main->search, main->name);
        shared->fd = package ? elf_facts_open(package->path) : -1;
        shared->is_unusual = shared->fd >= 0;
        return;
    }
    consider_given(shared);
    char linked[2 * PATH_MAX];
    int folder_length = *path == '/' ? 0 : (int)(basename(main->path) - main->path);
    snprintf(linked, sizeof linked, "%.*s%s", folder_length, main->path, path);
    consider_usual(shared, linked);
    consider_installed(shared);
    consider_servers(shared);
}

bool debug_search_find(struct debug_search *search, const struct debug_module *module,
                       struct debug_files *out)
{
    struct lookup lookup;
    struct lookup shared;
    begin(&lookup, search, module);
    consider_installed(&lookup);
    consider_near(&lookup, module->path);
    if (*lookup.own_path && strcmp(lookup.own_path, module->path) != 0)
        consider_near(&lookup, lookup.own_path);
    consider_servers(&lookup);
    find_shared(&lookup, &shared);
    *out = (struct debug_files){.fd = lookup.fd, .shared_fd = shared.fd};
    string_copy(out->path, sizeof out->path, lookup.path);
    return lookup.is_unusual || shared.is_unusual;
}

int debug_search_open(struct debug_search *search, int module_fd, const char *path)
{
    struct debug_files files;
    debug_search_find(search, &(struct debug_module){.path = path, .build_id = "", .fd = module_fd},
                      &files);
    io_close(&files.shared_fd);
    return files.fd;
}
