#include "clients/cli/preload.h"

#include "common/files.h"
#include "common/hash.h"
#include "protocol/address.h"
#include "protocol/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* Whoever could replace the link could run code in the program. */
static bool make_own_folder(const char *path)
{
    mode_t mask = umask(022);
    mkdir(path, 0755);
    umask(mask);
    struct stat folder;
    return lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           !(folder.st_mode & 022);
}

/* The link is to the agent's folder, so that the agent keeps its name. */
static bool link_from(const char *folder, char agent[PATH_MAX])
{
    const char *name = strrchr(agent, '/');
    char target[PATH_MAX];
    char path[PATH_MAX];
    snprintf(target, sizeof target, "%.*s", (int)(name - agent), agent);
    int length = snprintf(path, sizeof path, "%s/%016" PRIx64, folder, hash_text(target, 0));
    if ((size_t)length + strlen(name) >= sizeof path || strpbrk(path, PRELOAD_SPECIALS) ||
        files_make_folders(folder) < 0 || !make_own_folder(folder) ||
        (symlink(target, path) < 0 && errno != EEXIST))
        return false;
    memcpy(path + length, name, strlen(name) + 1);
    if (!realpath(path, target) || strcmp(target, agent) != 0)
        return false;
    memcpy(agent, path, sizeof path);
    return true;
}

int preload_choose_path(char agent[PATH_MAX], struct error *error)
{
    char state[PATH_MAX];
    struct address runtime;
    /* Root's programs may change user. The runtime folder is last, since it goes at logout. */
    if (!strpbrk(agent, PRELOAD_SPECIALS) ||
        (geteuid() == 0 && link_from("/run/tapline-links", agent)) ||
        (address_state_path("links", error, state) == 0 && link_from(state, agent)) ||
        (address_runtime("links", error, &runtime) == 0 &&
         link_from(runtime.local.sun_path, agent)))
        return 0;
    return error_set(error, -EIO,
                     "cannot preload %s: its path has a space, a colon or a $, and there is no "
                     "place for a link to it; set XDG_STATE_HOME to a folder of yours without them",
                     agent);
}
