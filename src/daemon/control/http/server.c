/*
 * Runs libmicrohttpd without threads of its own. One reactor reads and writes all connections. Each
 * request gets another, and its connection is suspended until that has written the page.
 */
#include "common/clock.h"
#include "common/io.h"
#include "daemon/control/http/request.h"
#include "daemon/control/token.h"
#include "daemon/reactor.h"
#include "decode/report/export/escape.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <utlist.h>

/* A scraper keeps a connection open for each kind of profile of each session. */
enum { MAX_CONNECTIONS = 8 * HTTP_MAX_SESSIONS, IDLE_SECONDS = 20 };

struct exchange {
    struct http_request request;
    const char *method, *path; /* the connection's */
    int socket;
    struct reactor *reactor;
    struct exchange *prev, *next;

    int result;
    struct error error;
    const char *content_type;
    char *body; /* NULL if there was no memory for it */
    size_t size;
};

static struct {
    struct MHD_Daemon *library;
    struct reactor *reactor;
    pthread_mutex_t lock;
    struct exchange *suspended; /* under the lock */
    _Atomic bool is_stopping, has_stopped;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void close_body(struct exchange *exchange)
{
    FILE *out = exchange->request.out;
    if (exchange->result < 0) {
        rewind(out);
        escape_write(out, exchange->error.message, SYNTAX_LINE);
        fputc('\n', out);
    }
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(exchange->body);
        exchange->body = NULL;
    }
}

/* The exchange may be freed at any moment after this. */
static void resume(struct exchange *exchange)
{
    pthread_mutex_lock(&server.lock);
    DL_DELETE(server.suspended, exchange);
    reactor_end(exchange->reactor);
    MHD_resume_connection(exchange->request.connection);
    reactor_wake(server.reactor);
    pthread_mutex_unlock(&server.lock);
}

/* Whether the page can be finished now. If not, `next` says what to wait for. */
static bool is_due(const struct exchange *exchange, struct interest *next, bool *is_given_up)
{
    struct pollfd peer = {exchange->socket, .events = POLLIN | POLLRDHUP};
    poll(&peer, 1, 0);
    *is_given_up = peer.revents & ~POLLIN || server.is_stopping;
    uint64_t now_ns = clock_now_ns();
    if (*is_given_up || now_ns >= exchange->request.finish_ns)
        return true;
    /* A client's next request keeps the socket readable, so then we look once a second. */
    *next = peer.revents
                ? (struct interest){{-1, -1}, MIN(exchange->request.finish_ns, now_ns + NS_PER_S)}
                : (struct interest){{exchange->socket, -1}, exchange->request.finish_ns};
    return false;
}

static void write_body(void *context, struct interest *next)
{
    struct exchange *exchange = context;
    struct http_request *request = &exchange->request;
    if (!request->finish)
        exchange->result = http_write_page(request, exchange->method, exchange->path,
                                           &exchange->error, &exchange->content_type);
    if (request->finish) {
        bool is_given_up;
        if (!is_due(exchange, next, &is_given_up))
            return;
        exchange->result = request->finish(request, is_given_up, &exchange->error);
    }
    close_body(exchange);
    resume(exchange);
}

static bool suspend(struct exchange *exchange)
{
    struct http_request *request = &exchange->request;
    if (server.is_stopping || !(request->out = open_memstream(&exchange->body, &exchange->size)))
        return false;
    if (!(exchange->reactor =
              reactor_create(request->daemon, RANK_REQUEST, write_body, exchange))) {
        fclose(request->out);
        return false;
    }
    exchange->socket =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    MHD_suspend_connection(request->connection);
    pthread_mutex_lock(&server.lock);
    DL_APPEND(server.suspended, exchange);
    reactor_wake(exchange->reactor);
    pthread_mutex_unlock(&server.lock);
    return true;
}

/* Called when the headers have come, when the request has ended, and after `resume`. */
static enum MHD_Result serve(void *daemon, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **context)
{
    (void)version, (void)upload;
    struct exchange *exchange = *context;
    if (!exchange) {
        if (!(*context = exchange = malloc(sizeof *exchange)))
            return MHD_NO;
        *exchange = (struct exchange){{daemon, .connection = connection}, method, .path = path};
        /* An answer before the request has ended would close the connection. */
        if (strcmp(method, MHD_HTTP_METHOD_GET) == 0)
            return MHD_YES;
    }
    if (!exchange->reactor)
        return !*upload_size && suspend(exchange) ? MHD_YES : MHD_NO;
    char *body = exchange->body;
    exchange->body = NULL;
    return body && http_reply(connection, exchange->result, exchange->content_type, body,
                              exchange->size)
               ? MHD_YES
               : MHD_NO;
}

static void forget(void *daemon, struct MHD_Connection *connection, void **context,
                   enum MHD_RequestTerminationCode reason)
{
    (void)daemon, (void)connection, (void)reason;
    struct exchange *exchange = *context;
    if (exchange)
        free(exchange->body);
    free(exchange);
}

static void serve_connections(void *daemon, struct interest *next)
{
    MHD_run(server.library);
    pthread_mutex_lock(&server.lock);
    /* The library must not be stopped while a connection is suspended. */
    bool ends = server.is_stopping && !server.suspended;
    if (ends)
        reactor_end(server.reactor);
    pthread_mutex_unlock(&server.lock);
    if (ends) {
        MHD_stop_daemon(server.library);
        server.has_stopped = true;
        loop_interrupt(daemon);
        return;
    }
    next->fds[0] = MHD_get_daemon_info(server.library, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(server.library, &timeout_ms) == MHD_YES)
        next->deadline_ns = timeout_ms ? clock_now_ns() + timeout_ms * NS_PER_MS : 0;
}

/* Not left to libmicrohttpd, whose errno does not tell why it failed. */
static int open_listener(const struct address *address, const char *text, struct error *error)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (address->any.sa_family == AF_INET6)
            setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
        if (bind(fd, &address->any, address->size) == 0 && listen(fd, SOMAXCONN) == 0)
            return fd;
    }
    int rc = error_system(error, "cannot serve HTTP on %s", text);
    io_close(&fd);
    return rc;
}

static int start(struct daemon *daemon, struct error *error)
{
    const struct address *address = &daemon->options.http;
    const char *chosen = daemon->options.http_text;
    if (!address->size)
        return 0;
    int rc = token_prepare(daemon, error);
    int fd = rc < 0 ? rc : open_listener(address, chosen, error);
    if (fd < 0)
        return fd;
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
                     (address->any.sa_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    server.library =
        MHD_start_daemon(flags, 0, NULL, NULL, serve, daemon, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_CONNECTION_LIMIT,
                         (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                         (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!server.library ||
        !(server.reactor = reactor_create(daemon, RANK_JOB, serve_connections, daemon)))
        return error_set(error, -ENOMEM, "cannot serve HTTP on %s: out of memory or descriptors",
                         chosen);
    reactor_wake(server.reactor);
    return 0;
}

/* The loop goes on meanwhile, since a request may still need an answer from a remote session. */
static void stop(struct daemon *daemon)
{
    if (!server.reactor)
        return;
    pthread_mutex_lock(&server.lock);
    server.is_stopping = true;
    struct exchange *exchange;
    DL_FOREACH (server.suspended, exchange)
        reactor_wake(exchange->reactor);
    reactor_wake(server.reactor);
    pthread_mutex_unlock(&server.lock);
    while (!server.has_stopped)
        loop_turn(daemon);
}

const struct service http_service = {start, .stop = stop};
