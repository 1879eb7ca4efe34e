/* A client's connection, which is a reactor, and the methods that it can call. */
#ifndef DAEMON_CONTROL_CONNECTION_H
#define DAEMON_CONTROL_CONNECTION_H

#include "common/io.h"
#include "daemon/control/targets.h"

enum { CONNECTION_MAX = 5120, CONNECTION_MAX_OF_OTHERS = 512 };

struct connection {
    struct daemon *daemon;
    int fd;
    bool trusted; /* by its credentials, or since it gave the token */
    uid_t uid;    /* the daemon's own for TCP */
    /* The count of other users or of unauthenticated peers that it is in, or NULL. */
    _Atomic unsigned *share;
    uint64_t token_due_ns;
    _Atomic bool is_sending;
    struct connection *prev, *next;

    struct reactor *reactor;
    /* Does one step of whatever protocol it speaks now. False ends the connection. */
    bool (*serve)(struct connection *connection, struct interest *next);
    void *stream; /* for a `serve` that does not read requests */

    struct array input;
    size_t served, scanned; /* bytes of the input that are done with, and that hold no line's end */
    bool input_has_ended;
    struct io_extras extras; /* descriptors that came with the request, for a method to take */
    struct run *run;         /* that this client began */
    struct subscription *subscription;
    /* Optional, and set by a method: runs once its reply is sent. */
    void (*afterwards)(struct connection *connection);
};

struct method {
    const char *name;
    /* Fills in `result`. `params` may be NULL. -EINVAL means that they are wrong. */
    int (*call)(struct connection *connection, const cJSON *params, struct error *error,
                cJSON *result);
};

REGISTRY_DECLARE(daemon_methods, struct method);

#define METHOD(name, function)                                                                     \
    static const struct method function##_method = {name, function};                               \
    REGISTER(daemon_methods, function##_method)

/* Both take `fd`. `peer` is NULL for TCP. */
void connection_start(struct daemon *daemon, int fd, const struct ucred *peer);
void connection_refuse(int fd, const char *reason);
/* Tells the client that the daemon is out of memory, without needing any. */
void connection_tell_shortage(int fd);
/* Put these around whatever waits for the client to read. The daemon's stop cuts that short. */
void connection_begin_send(struct connection *connection);
void connection_end_send(struct connection *connection);
/* As rpc_send. */
int connection_send(struct connection *connection, cJSON *message);
/* Trusts the connection from now on if this is the token. Returns whether it is trusted. */
bool connection_try_token(struct connection *connection, const char *token, size_t size);

/* What the parameter "target" names, for the caller to release. */
int connection_target(struct connection *connection, const cJSON *params, struct error *error,
                      struct target *out);
/* Answers a method of the query registry from a snapshot of the target. */
int connection_query(struct target *target, const char *method, const cJSON *params,
                     struct error *error, cJSON *result);

extern const struct service connections_service;

#endif
