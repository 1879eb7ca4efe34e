/* Where daemons listen and keep their files. Nothing here allocates, so the agent can use it. */
#ifndef PROTOCOL_ADDRESS_H
#define PROTOCOL_ADDRESS_H

#include "common/error.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    ADDRESS_MAX_PATH = sizeof((struct sockaddr_un){0}).sun_path,
    ADDRESS_PATIENCE_S = 10,
    TOKEN_MAX = 256
};

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    };
    socklen_t size;
    char text[ADDRESS_MAX_PATH + 8]; /* as a user would write it */
};

/* Reads unix:PATH, a bare path, tcp:IP:PORT, tcp:[IPV6]:PORT or tcp:localhost:PORT. */
int address_parse(const char *text, struct error *error, struct address *out);
/* The socket called `name` in this user's runtime folder, which is made and checked if need be. */
int address_runtime(const char *name, struct error *error, struct address *out);
/* Where the local forwarder for the TCP daemon `upstream` listens. */
int address_forwarder(const struct address *upstream, struct error *error, struct address *out);

static inline bool address_is_tcp(const struct address *address)
{
    return address->any.sa_family != AF_UNIX;
}

/* Returns a socket or a negative errno. With a patience of 0 it does not block; -1 is no limit. */
int address_connect(const struct address *address, int patience_ms);

/* The path of `name` in the folder of stored sessions; with "", of the folder. */
int address_state_path(const char *name, struct error *error, char path[PATH_MAX]);
/* From TAPLINE_TOKEN or else the daemon's file; -ENOENT if there is neither. */
int address_token(struct error *error, char token[TOKEN_MAX]);

#endif
