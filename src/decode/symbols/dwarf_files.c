#include "decode/symbols/dwarf_files.h"

#include "common/debug_places.h"
#include "common/files.h"
#include "common/strings.h"
#include "decode/symbols/sections.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

struct kept_file {
    int fd;
    struct stat identity;
};

struct missed_file {
    char *path;
    struct stat identity; /* all zeros if there was none */
};

struct search {
    struct dwarf_files *files;
    dwarf_file_taker *take;
    void *context;
    bool keeps, wants_all;

    int found; /* if it `keeps` */
    bool is_over;
    size_t misses;
    char path[PATH_MAX]; /* the last that was tried */
};

/* Returns a copy of the descriptor, or -1. */
static int keep(struct dwarf_files *files, int fd)
{
    struct kept_file kept = {.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    if (fstat(kept.fd, &kept.identity) == 0 && array_append(&files->kept, sizeof kept, &kept, 1))
        return kept.fd;
    if (kept.fd >= 0)
        close(kept.fd);
    files->ran_short = true;
    return -1;
}

static bool is_kept(const struct dwarf_files *files, const struct stat *identity)
{
    ARRAY_EACH (&files->kept, const struct kept_file, kept) {
        if (files_are_same(identity, &kept->identity))
            return true;
    }
    return false;
}

static struct stat identity_at(const char *path)
{
    struct stat identity;
    return stat(path, &identity) == 0 && S_ISREG(identity.st_mode) ? identity : (struct stat){0};
}

static void note_miss(struct search *search, const struct stat *identity)
{
    struct missed_file missed = {strdup(search->path), *identity};
    if (missed.path && array_append(&search->files->missed, sizeof missed, &missed, 1)) {
        search->misses++;
        return;
    }
    free(missed.path);
    search->files->ran_short = true;
}

static void forget_misses(struct dwarf_files *files, size_t count)
{
    while (count--)
        free(ARRAY_AT(&files->missed, struct missed_file, --files->missed.count)->path);
}

static bool offer(struct search *search)
{
    int fd = open(search->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        search->files->ran_short |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        return false;
    }
    bool is_taken = search->take(search->context, fd);
    if (is_taken)
        search->found = search->keeps ? keep(search->files, fd) : -1;
    search->files->ran_short |= errno == ENOMEM;
    close(fd);
    return is_taken;
}

static void try_file(void *context, const char *path)
{
    struct search *search = context;
    if (search->is_over)
        return;
    string_copy(search->path, sizeof search->path, path);
    /* Opening a device may have effects, and a pipe may take the file's place after the check. */
    struct stat identity = identity_at(search->path);
    if (is_kept(search->files, &identity))
        return;
    if (!S_ISREG(identity.st_mode) || !offer(search))
        note_miss(search, &identity);
    else if ((search->is_over = !search->wants_all))
        forget_misses(search->files, search->misses);
}

static PRINTF(2, 3) void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    STRING_FORMAT(path, format);
    try_file(search, path);
}

static struct debug_places places_for(struct search *search)
{
    return (struct debug_places){try_file, search};
}

static void try_build_id(struct search *search, struct cursor id, const char *suffix)
{
    struct build_id text;
    if (build_id_from_bytes(id.at, cursor_left(&id), &text))
        debug_places_by_id(places_for(search), &text, suffix);
}

/* With its last slash. */
static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static void add_path(struct dwarf_files *files, const char *path)
{
    ARRAY_EACH (&files->paths, char *, known) {
        if (strcmp(*known, path) == 0)
            return;
    }
    char *copy = strdup(path);
    if (!copy || !array_append(&files->paths, sizeof copy, &copy, 1)) {
        free(copy);
        files->ran_short = true;
    }
}

static void add_paths(struct dwarf_files *files, const char *path, int fd)
{
    add_path(files, path);
    char now[PATH_MAX];
    if (debug_places_current_path(fd, now))
        add_path(files, now);
}

static struct cursor build_id_of(Elf *elf)
{
    const void *id;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    return size > 0 ? (struct cursor){id, .end = (const uint8_t *)id + size} : (struct cursor){0};
}

bool dwarf_files_init(struct dwarf_files *files, int fd, const char *path,
                      const struct debug_files *given, bool near_path)
{
    *files =
        (struct dwarf_files){.separate = -1, .given_shared = -1, .may_follow_paths = near_path};
    elf_version(EV_CURRENT);
    if (keep(files, fd) < 0)
        return false;
    files->elf = elf_begin(dwarf_files_own(files), ELF_C_READ_MMAP, NULL);
    files->build_id = build_id_of(files->elf);
    if (near_path)
        add_paths(files, path, fd);
    if ((files->has_searched = given->fd >= 0))
        files->separate = keep(files, given->fd);
    if (near_path && given->fd >= 0)
        add_paths(files, given->path, given->fd);
    if (given->shared_fd >= 0)
        files->given_shared = keep(files, given->shared_fd);
    return !files->ran_short;
}

void dwarf_files_deinit(struct dwarf_files *files)
{
    elf_end(files->elf);
    ARRAY_EACH (&files->kept, const struct kept_file, kept)
        close(kept->fd);
    array_deinit(&files->kept);
    ARRAY_EACH (&files->paths, char *, path)
        free(*path);
    array_deinit(&files->paths);
    forget_misses(files, files->missed.count);
    array_deinit(&files->missed);
}

bool dwarf_files_are_unchanged(const struct dwarf_files *files)
{
    struct stat now;
    ARRAY_EACH (&files->kept, const struct kept_file, kept) {
        if (fstat(kept->fd, &now) < 0 || !files_are_same(&now, &kept->identity))
            return false;
    }
    return true;
}

bool dwarf_files_have_news(const struct dwarf_files *files)
{
    ARRAY_EACH (&files->missed, const struct missed_file, missed) {
        struct stat now = identity_at(missed->path);
        if (!files_are_same(&now, &missed->identity))
            return true;
    }
    return false;
}

int dwarf_files_own(const struct dwarf_files *files)
{
    return ARRAY_AT(&files->kept, struct kept_file, 0)->fd;
}

/* What ties a debug file to a build: the id, or else the checksum in .gnu_debuglink. */
struct build {
    struct cursor id;
    GElf_Word checksum;
    bool met_cut_file;
};

static bool is_of_build(void *context, int fd)
{
    struct build *wanted = context;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool matches;
    size_t size = cursor_left(&wanted->id);
    if (wanted->id.at) {
        struct cursor id = build_id_of(elf);
        matches = id.at && cursor_left(&id) == size && memcmp(id.at, wanted->id.at, size) == 0;
    } else {
        const char *bytes = elf_rawfile(elf, &size);
        matches = bytes && crc32_z(0, (const Bytef *)bytes, size) == wanted->checksum;
    }
    /* The table of sections is at the end, and libelf takes one that is cut short for none. */
    bool is_cut = matches && !elf_nextscn(elf, NULL);
    wanted->met_cut_file |= is_cut;
    elf_end(elf);
    return matches && !is_cut;
}

int dwarf_files_separate(struct dwarf_files *files)
{
    if (files->has_searched)
        return files->separate;
    files->has_searched = true;
    struct build build = {.id = files->build_id};
    const char *link = dwelf_elf_gnu_debuglink(files->elf, &build.checksum);
    struct search search = {files, is_of_build, &build, .keeps = true, .found = -1};
    try_build_id(&search, build.id, ".debug");
    ARRAY_EACH (&files->paths, char *, path)
        debug_places_of_module(places_for(&search), *path, link ?: "", cursor_left(&build.id));
    if (search.found >= 0)
        add_paths(files, search.path, search.found);
    files->met_cut_file = search.found < 0 && build.met_cut_file;
    return files->separate = search.found;
}

int dwarf_files_with_dwarf(struct dwarf_files *files)
{
    if (sections_has_dwarf(files->elf))
        return dwarf_files_own(files);
    /* Without `near_path`, only the system's debug file has added a path. That one is trusted. */
    int fd = dwarf_files_separate(files);
    files->may_follow_paths |= files->paths.count > 0;
    return fd;
}

/* A path that the DWARF gives: as it is if absolute, and else from the module or its debug file. */
static void try_given(struct search *search, const char *folder, const char *name)
{
    if (!search->files->may_follow_paths)
        return;
    folder = name[0] == '/' || !folder ? "" : folder;
    const char *slash = folder[0] ? "/" : "";
    bool is_absolute = name[0] == '/' || folder[0] == '/';
    if (is_absolute)
        try_path(search, "%s%s%s", folder, slash, name);
    ARRAY_EACH (&search->files->paths, char *, path) {
        int length = folder_length(*path);
        if (!is_absolute)
            try_path(search, "%.*s%s%s%s", length, *path, folder, slash, name);
        /* The build's folder may have been moved, or its files copied to another. */
        try_path(search, "%.*s%s", length, *path, name);
        try_path(search, "%.*s%s", length, *path, basename(name));
    }
}

int dwarf_files_shared(struct dwarf_files *files, Elf *holder)
{
    struct build build = {.id = sections_raw(holder, ".gnu_debugaltlink")};
    const char *name = build.id.at ? cursor_string(&build.id) : "";
    if (!cursor_left(&build.id))
        return -1;
    if (files->given_shared >= 0 && is_of_build(&build, files->given_shared))
        return files->given_shared;
    struct search search = {files, is_of_build, &build, .keeps = true, .found = -1};
    try_build_id(&search, build.id, ".debug");
    try_given(&search, NULL, name);
    return search.found;
}

void dwarf_files_offer_packages(struct dwarf_files *files, dwarf_file_taker *take, void *context)
{
    struct search search = {files, take, context, .keeps = true, .wants_all = true};
    if (files->given_shared >= 0)
        take(context, files->given_shared);
    try_build_id(&search, files->build_id, ".dwp");
    ARRAY_EACH (&files->paths, char *, path) {
        char name[NAME_MAX + 1];
        string_copy(name, sizeof name, basename(*path));
        debug_places_near(places_for(&search), *path, name, ".dwp");
        char *suffix = strrchr(name, '.');
        if (suffix && strcmp(suffix, ".debug") == 0) {
            *suffix = '\0';
            debug_places_near(places_for(&search), *path, name, ".dwp");
        }
    }
}

void dwarf_files_offer_objects(struct dwarf_files *files, const char *folder, const char *name,
                               dwarf_file_taker *take, void *context)
{
    try_given(&(struct search){files, take, .context = context}, folder, name);
}
