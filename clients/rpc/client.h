/* A blocking connection to a daemon's control socket. */
#ifndef CLIENTS_RPC_CLIENT_H
#define CLIENTS_RPC_CLIENT_H

#include "protocol/address.h"
#include "protocol/json.h"
#include "protocol/run_page.h"

#include <stdio.h>

/* The daemon gives a sign of life only once a second. */
enum { CLIENT_MIN_PATIENCE_MS = 2000 };

struct client {
    struct address address;
    int fd;
    FILE *input;
    char token[TOKEN_MAX]; /* only for TCP */
    char *line;
    size_t line_capacity;

    int patience_ms;       /* for a daemon that shows no sign of life; -1 for no limit */
    struct run_page *page; /* optional: has those signs */
    bool reply_is_due;     /* to a call that has timed out */
    bool has_timed_out;

    /* The CPU time of a daemon on this machine tells sooner that it is stopped or frozen. */
    pid_t daemon_pid;        /* 0 for any other peer */
    uint64_t daemon_cpu_ns;  /* when it was last looked at */
    int stopped_patience_ms; /* for one that has not run since the request; 0 for no other limit */
};

enum client_start {
    CLIENT_START,    /* starts this user's daemon if it is not running */
    CLIENT_NO_START, /* gives -ESRCH then */
};

/* `connect` is the option --connect, or NULL. Close it even if this fails. */
int client_open(struct client *client, const char *connect, enum client_start start,
                struct error *error);
/* As with CLIENT_START, but reaches a daemon on TCP through a local forwarder. */
int client_open_for_agent(struct client *client, const char *connect, int patience_ms,
                          struct error *error);
void client_close(struct client *client);

/*
 * The result is JSON text, valid until the next call. Descriptors are borrowed. After -ETIMEDOUT
 * the request may still take effect. -EAGAIN is for a daemon that lacks resources or has gone.
 */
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
