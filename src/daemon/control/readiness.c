/* Tells systemd that the daemon listens, so that the units ordered after it can connect. */
#include "common/io.h"
#include "daemon/control/parts.h"

#include <stdlib.h>
#include <string.h>

static int announce(struct daemon *daemon, struct error *error)
{
    (void)error;
    const char *path = getenv("NOTIFY_SOCKET");
    /* One that was started on demand has the variable from some other service. */
    if (!path || strlen(path) >= ADDRESS_MAX_PATH || daemon->options.is_detached)
        return 0;
    struct sockaddr_un manager = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    memcpy(manager.sun_path, path, length + 1);
    if (path[0] == '@')
        manager.sun_path[0] = '\0';
    static const char ready[] = "READY=1";
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&manager,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    io_close(&fd);
    return 0;
}

const struct service readiness_service = {.start = announce};
