/* Who gets in. */
#include "daemon/daemon.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool daemon_lets_see(uid_t viewer, uid_t owner)
{
    return viewer == 0 || viewer == geteuid() || viewer == owner;
}

bool daemon_lets_inspect(uid_t user, pid_t tid)
{
    if (daemon_lets_see(user, geteuid()))
        return true;
    /* The file belongs to root once the process has, or has had, rights beyond its user's. */
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    struct stat file;
    return stat(path, &file) == 0 && file.st_uid == user;
}

bool daemon_admits(const struct daemon *daemon, uid_t user)
{
    ARRAY_EACH (&daemon->options.allowed_users, const uid_t, allowed) {
        if (*allowed == user)
            return true;
    }
    return daemon_lets_see(user, geteuid());
}

bool daemon_has_token(const struct daemon *daemon, const char *token, size_t size)
{
    /* Takes as long whichever byte is wrong. */
    size_t length = strlen(daemon->token);
    size_t difference = length ^ size;
    for (size_t i = 0; i < length && i < size; i++)
        difference |= (unsigned char)(daemon->token[i] ^ token[i]);
    return length && !difference;
}
