#include "daemon/control/connection.h"

#include "common/clock.h"
#include "daemon/control/forwarded.h"
#include "daemon/control/requests.h"
#include "daemon/control/subscription.h"
#include "daemon/sessions/runs.h"
#include "protocol/rpc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define TOKEN_PATIENCE_NS (10 * NS_PER_S)

enum { MAX_UNAUTHENTICATED = 256, SEND_PATIENCE_S = 30 };

struct connections {
    pthread_mutex_t lock;
    struct connection *list;
};

static void leave_share(struct connection *connection)
{
    if (connection->share)
        atomic_fetch_sub(connection->share, 1);
    connection->share = NULL;
}

static void destroy(struct connection *connection)
{
    leave_share(connection);
    atomic_fetch_sub(&connection->daemon->connections, 1);
    free(connection);
}

bool connection_try_token(struct connection *connection, const char *token, size_t size)
{
    if (!connection->trusted && daemon_has_token(connection->daemon, token, size)) {
        connection->trusted = true;
        leave_share(connection);
    }
    return connection->trusted;
}

void connection_begin_send(struct connection *connection)
{
    connection->is_sending = true;
    workers_begin_wait();
}

void connection_end_send(struct connection *connection)
{
    workers_end_wait();
    connection->is_sending = false;
}

int connection_send(struct connection *connection, cJSON *message)
{
    connection_begin_send(connection);
    int rc = rpc_send(connection->fd, message, NULL, 0);
    connection_end_send(connection);
    return rc;
}

/* On TCP, the first byte tells a forwarder from a client. */
static bool choose_protocol(struct connection *connection, struct interest *next)
{
    char first;
    ssize_t size = recv(connection->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size <= 0) {
        next->fds[0] = connection->fd;
        return size < 0 && errno == EAGAIN;
    }
    connection->serve = first == FRAME_MAGIC[0] ? forwarded_serve : requests_serve;
    return connection->serve(connection, next);
}

static void close_connection(struct connection *connection)
{
    struct connections *connections = connection->daemon->open_connections;
    reactor_end(connection->reactor);
    pthread_mutex_lock(&connections->lock);
    DL_DELETE(connections->list, connection);
    pthread_mutex_unlock(&connections->lock);
    subscription_end(connection);
    run_note_client_gone(connection->run);
    run_release(connection->run);
    io_extras_close(&connection->extras);
    array_deinit(&connection->input);
    close(connection->fd);
    destroy(connection);
}

static void react(void *context, struct interest *next)
{
    struct connection *connection = context;
    bool goes_on = connection->serve(connection, next);
    /* The time for the token counts from the start, or a trickle of bytes could hold a place. */
    if (!connection->trusted && connection->serve != forwarded_serve) {
        goes_on &= clock_now_ns() < connection->token_due_ns;
        next->deadline_ns = MIN(next->deadline_ns, connection->token_due_ns);
    }
    if (!goes_on)
        close_connection(connection);
}

/* Counts the connection either way. Returns why it has to be refused, or NULL. */
static const char *count_in(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;
    bool has_room = atomic_fetch_add(&daemon->connections, 1) < CONNECTION_MAX;
    /* Shares of their own, so that neither kind can keep the owner out. */
    if (!connection->trusted) {
        connection->share = &daemon->unauthenticated;
        if (atomic_fetch_add(connection->share, 1) >= MAX_UNAUTHENTICATED)
            return "the daemon has too many connections that have not given the token";
    } else if (!daemon_lets_see(connection->uid, geteuid())) {
        connection->share = &daemon->other_users;
        if (atomic_fetch_add(connection->share, 1) >= CONNECTION_MAX_OF_OTHERS)
            return "the daemon has too many connections from other users";
    }
    return has_room ? NULL : "the daemon has too many connections";
}

void connection_tell_shortage(int fd)
{
    /* Not through cJSON, which needs memory. */
    char line[128];
    int size = snprintf(line, sizeof line,
                        "{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":%d,"
                        "\"message\":\"the daemon is out of memory or threads\"}}\n",
                        RPC_SHORTAGE);
    send(fd, line, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void turn_away(int fd)
{
    connection_tell_shortage(fd);
    close(fd);
}

void connection_start(struct daemon *daemon, int fd, const struct ucred *peer)
{
    struct connection *connection =
        workers_are_starved(daemon->workers) ? NULL : malloc(sizeof *connection);
    if (!connection) {
        turn_away(fd);
        return;
    }
    *connection = (struct connection){daemon,
                                      fd,
                                      .trusted = peer,
                                      .uid = peer ? peer->uid : geteuid(),
                                      .token_due_ns = clock_now_ns() + TOKEN_PATIENCE_NS,
                                      .serve = peer ? requests_serve : choose_protocol};
    const char *refusal = count_in(connection);
    if (!refusal &&
        (connection->reactor = reactor_create(daemon, RANK_REQUEST, react, connection))) {
        fcntl(fd, F_SETFL, 0);
        io_set_timeout(fd, SO_SNDTIMEO, SEND_PATIENCE_S * 1000);
        pthread_mutex_lock(&daemon->open_connections->lock);
        DL_APPEND(daemon->open_connections->list, connection);
        pthread_mutex_unlock(&daemon->open_connections->lock);
        reactor_wake(connection->reactor);
        return;
    }
    destroy(connection);
    if (refusal)
        connection_refuse(fd, refusal);
    else
        turn_away(fd);
}

void connection_refuse(int fd, const char *reason)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    rpc_send(fd, rpc_error(NULL, RPC_DENIED, reason), NULL, 0);
    close(fd);
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->open_connections = malloc(sizeof *daemon->open_connections)))
        return error_memory(error);
    *daemon->open_connections = (struct connections){.lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

/* The others close as the process ends, which tells their clients that the daemon is gone. */
static void stop(struct daemon *daemon)
{
    struct connection *connection;
    pthread_mutex_lock(&daemon->open_connections->lock);
    DL_FOREACH (daemon->open_connections->list, connection) {
        if (connection->is_sending)
            shutdown(connection->fd, SHUT_RDWR);
    }
    pthread_mutex_unlock(&daemon->open_connections->lock);
}

const struct service connections_service = {start, .stop = stop};
