/* A blocking connection to a daemon's control socket. */
#ifndef CLIENTS_RPC_CLIENT_H
#define CLIENTS_RPC_CLIENT_H

#include "protocol/address.h"
#include "protocol/json.h"

#include <stdio.h>

struct client {
    struct address address;
    int fd;
    FILE *input;
    char token[TOKEN_MAX]; /* only for TCP */
    char *line;
    size_t line_capacity;
};

enum client_start {
    CLIENT_START,     /* starts this user's daemon if it is not running */
    CLIENT_NO_START,  /* gives -ESRCH then */
    CLIENT_FOR_AGENT, /* as CLIENT_START, but reaches a daemon on TCP through a local forwarder */
};

/* `options` may have "connect". Close it even if this fails. */
int client_open(struct client *client, const cJSON *options, enum client_start start,
                struct error *error);
void client_close(struct client *client);

/* The result is JSON text, valid until the next call. Descriptors are borrowed. */
int client_call(struct client *client, const char *method, const cJSON *params, const int *fds,
                size_t fd_count, struct error *error, const char **result);
/* Its first half. A failure shows in the next read, with the reason of a daemon that refuses us. */
void client_send(struct client *client, const char *method, const cJSON *params, const int *fds,
                 size_t fd_count);
/* The next message, such as a notification, or NULL if the daemon has gone. */
char *client_read_line(struct client *client);

/* The path of one of our own files, relative to this program's folder. */
int client_find_file(const char *relative, struct error *error, char path[PATH_MAX]);

#endif
