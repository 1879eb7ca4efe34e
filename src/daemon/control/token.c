#include "daemon/control/token.h"

#include "common/files.h"
#include "common/io.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

int token_prepare(struct daemon *daemon, struct error *error)
{
    if (address_token(error, daemon->token) == 0)
        return 0;
    uint8_t secret[24];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return error_system(error, "cannot make a token");
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(daemon->token + 2 * i, 3, "%02x", secret[i]);

    char path[PATH_MAX];
    struct new_file file;
    int rc = address_state_path("token", error, path);
    if (rc == 0 && files_make_folders(path) < 0)
        rc = error_system(error, "cannot make the folder of %s", path);
    rc = rc < 0 ? rc : new_file_open(&file, path, error);
    if (rc < 0)
        return rc;
    fprintf(file.stream, "%s\n", daemon->token);
    return new_file_close(&file, true, error);
}
