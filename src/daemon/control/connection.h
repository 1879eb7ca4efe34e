/* A client's connection, served by a thread of its own, and the methods that it can call. */
#ifndef DAEMON_CONTROL_CONNECTION_H
#define DAEMON_CONTROL_CONNECTION_H

#include "common/io.h"
#include "daemon/sessions/session.h"

enum { CONNECTION_MAX = 5120, CONNECTION_MAX_GUESTS = 512 };

struct connection {
    struct daemon *daemon;
    int fd;
    bool trusted; /* by its credentials, or since it gave the token */
    uid_t uid;    /* the daemon's own for TCP */
    _Atomic unsigned
        *share; /* the count of guests or unauthenticated peers that it is in, or NULL */
    uint64_t start_ns;
    struct io_extras extras; /* descriptors that came with the request, for a method to take */
    struct run *run;         /* that this client began */
    struct subscription *subscription;
    /* Optional, and set by a method: runs once its reply is sent, before the next request is read.
     */
    void (*afterwards)(struct connection *connection, const cJSON *params);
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
/* Trusts the connection from now on if this is the token. Returns whether it is trusted. */
bool connection_try_token(struct connection *connection, const char *token, size_t size);

/* The session that the parameter "target" names, for the caller to release. */
int connection_target(struct connection *connection, const cJSON *params, struct error *error,
                      struct session **out);
/* Answers a method of the query registry from a snapshot of the session. */
int connection_query(struct session *session, const char *method, const cJSON *params,
                     struct error *error, cJSON *result);

#endif
