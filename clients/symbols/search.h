/*
 * Finds a module's debug file: among the paths of --symbols, in the usual places on this machine,
 * and then at the servers of DEBUGINFOD_URLS. It never gives a file of another build.
 */
#ifndef CLIENTS_SYMBOLS_SEARCH_H
#define CLIENTS_SYMBOLS_SEARCH_H

#include "clients/symbols/catalog.h"
#include "clients/symbols/download.h"
#include "common/debug_files.h"
#include "common/map.h"
#include "protocol/debug_requests.h"

/* All zeros is one without paths. */
struct debug_search {
    const cJSON *paths;
    struct catalog catalog;
    struct downloads downloads;
    struct error trouble; /* for the user; empty if there was none */

    struct array modules; /* struct met_module */
    struct map met_keys;  /* the index of each, plus one */
};

struct met_module {
    char *path;
    struct build_id build_id; /* empty if it could not be told */
    bool has_symbols;         /* among the paths */
    bool is_told;             /* to have none that fit */
};

/* Borrows `paths`, which may be NULL, and reads them. debug_search_deinit is due in any case. */
int debug_search_init(struct debug_search *search, const cJSON *paths, struct error *error);
void debug_search_deinit(struct debug_search *search);

/* Whether the user has asked for more than the usual places. */
static inline bool debug_search_is_wanted(const struct debug_search *search)
{
    return search->paths || download_is_enabled();
}

/*
 * Gives the files with the most symbols, for the caller to close. That may be the module's own. It
 * may wait for a download. Returns false if the symbol reader would find the same by itself.
 */
bool debug_search_find(struct debug_search *search, const struct debug_module *module,
                       struct debug_files *out);
/* The same for a module whose own file is at hand. Returns a descriptor to close, or -1. */
int debug_search_open(struct debug_search *search, int module_fd, const char *path);

/* Keeps the files of the module's build from being refused. Returns whether any has symbols. */
bool debug_search_meet(struct debug_search *search, const struct debug_module *module);

void debug_search_note_trouble(struct debug_search *search, const char *format, ...) PRINTF(2, 3);

#endif
