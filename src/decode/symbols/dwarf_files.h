/* Finds the files that hold a module's DWARF, and keeps open those that get mapped. */
#ifndef DECODE_SYMBOLS_DWARF_FILES_H
#define DECODE_SYMBOLS_DWARF_FILES_H

#include "common/array.h"
#include "common/cursor.h"
#include "common/debug_files.h"

#include <libelf.h>

struct dwarf_files {
    struct array kept;  /* the module's own file first */
    struct array paths; /* char *: of the module and its debug file, where neighbours may be read */
    struct array missed; /* what was at each path that a search tried in vain */
    struct cursor build_id;
    Elf *elf;
    int separate, given_shared;
    bool has_searched;
    bool met_cut_file;     /* of the right build */
    bool may_follow_paths; /* that the DWARF gives */
    bool ran_short;        /* of memory or descriptors */
};

/* Says whether an open file is the wanted one. The file is closed afterwards. */
typedef bool dwarf_file_taker(void *context, int fd);

/* The arguments are those of symbol_file_create. False on failure. */
bool dwarf_files_init(struct dwarf_files *files, int fd, const char *path,
                      const struct debug_files *given, bool near_path);
void dwarf_files_deinit(struct dwarf_files *files);
/* False once one of the kept files has been written. */
bool dwarf_files_are_unchanged(const struct dwarf_files *files);
/* Whether a file has come to a place where one was looked for in vain. */
bool dwarf_files_have_news(const struct dwarf_files *files);

/* These return a descriptor that `files` keeps, or -1. Never one of another build. */

int dwarf_files_own(const struct dwarf_files *files);
/* The debug file that was split off the module. */
int dwarf_files_separate(struct dwarf_files *files);
/* The module's own file if it has DWARF, or else the separate one. */
int dwarf_files_with_dwarf(struct dwarf_files *files);
/* The file into which dwz has moved what `holder` shares with other modules. */
int dwarf_files_shared(struct dwarf_files *files, Elf *holder);

/* Offers every .dwp file that may be the module's, and keeps those that are taken. */
void dwarf_files_offer_packages(struct dwarf_files *files, dwarf_file_taker *take, void *context);
/* Offers the .dwo files that a unit may mean, until one is taken. `folder` may be NULL. */
void dwarf_files_offer_objects(struct dwarf_files *files, const char *folder, const char *name,
                               dwarf_file_taker *take, void *context);

#endif
