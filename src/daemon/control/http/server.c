#include "common/clock.h"
#include "common/io.h"
#include "daemon/control/http/http.h"
#include "daemon/control/targets.h"
#include "daemon/control/token.h"
#include "decode/report/export/escape.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A scraper keeps a connection open for each kind of profile of each session. */
enum { MAX_CONNECTIONS = 8 * HTTP_MAX_SESSIONS, IDLE_SECONDS = 20 };

static struct MHD_Daemon *server;

const char *http_argument(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_host(const struct http_request *request)
{
    const char *host =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    return host ? host : request->daemon->options.http_text;
}

int http_session(const struct http_request *request, struct error *error, struct session **out)
{
    int rc =
        targets_find(request->daemon, geteuid(), http_argument(request, "session"), error, out);
    return rc < 0 && rc != -ENOENT ? -EINVAL : rc;
}

bool http_wait(const struct http_request *request, uint64_t duration_ns)
{
    /* Stopping the server shuts its connections down, so that ends the wait too. */
    struct pollfd peer = {
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .events = POLLRDHUP};
    uint64_t end_ns = clock_now_ns() + duration_ns;
    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns;) {
        struct timespec left = clock_timespec(end_ns - now_ns);
        if (ppoll(&peer, 1, &left, NULL) > 0)
            return false;
    }
    return true;
}

/* As a bearer token, or as a password for clients such as pprof that take only a URL. */
static bool has_token(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND,
                                                     MHD_HTTP_HEADER_AUTHORIZATION);
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        const char *token = header + strlen(scheme);
        token += strspn(token, " ");
        return daemon_has_token(request->daemon, token, strlen(token));
    }
    char *password = NULL;
    MHD_free(MHD_basic_auth_get_username_password(request->connection, &password));
    bool valid = password && daemon_has_token(request->daemon, password, strlen(password));
    MHD_free(password);
    return valid;
}

static int write_index(const struct http_request *request, struct error *error)
{
    (void)error;
    REGISTRY_EACH (http_pages, page)
        fprintf(request->out, "%s\n", page->path);
    return 0;
}

HTTP_PAGE("/", "text/plain; charset=utf-8", write_index);

static int write_page(const struct http_request *request, const char *method, const char *path,
                      struct error *error, const char **content_type)
{
    if (!has_token(request))
        return error_set(error, -EACCES,
                         "the token is missing or wrong; send it as a bearer token or a password");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return error_set(error, -ENOSYS, "only GET and HEAD are served");
    REGISTRY_EACH (http_pages, page) {
        *content_type = page->content_type;
        if (strcmp(page->path, path) == 0)
            return page->write(request, error);
    }
    return error_set(error, -ENOENT, "there is no such page; / lists them");
}

static unsigned status_of(int rc)
{
    switch (rc) {
    case 0:
        return MHD_HTTP_OK;
    case -EINVAL:
        return MHD_HTTP_BAD_REQUEST;
    case -EACCES:
        return MHD_HTTP_UNAUTHORIZED;
    case -ENOENT:
    case -ENODATA:
    case -ESRCH:
        return MHD_HTTP_NOT_FOUND;
    case -ENOSYS:
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

/* Takes `body`. */
static enum MHD_Result reply(struct MHD_Connection *connection, int rc, const char *content_type,
                             char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (rc < 0) /* With this, pprof prints the message. */
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (rc == -EACCES)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                "Basic realm=\"tapline\"");
    if (rc == -ENOSYS)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status_of(rc), response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result serve(void *daemon, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **begun)
{
    (void)version, (void)upload;
    /* An answer at the first call, before the request has ended, would close the connection. */
    if (!*begun && strcmp(method, MHD_HTTP_METHOD_GET) == 0) {
        *begun = connection;
        return MHD_YES;
    }
    char *body = NULL;
    size_t size = 0;
    struct http_request request = {daemon, connection,
                                   *upload_size ? NULL : open_memstream(&body, &size)};
    if (!request.out)
        return MHD_NO;
    struct error error;
    const char *content_type = NULL;
    int rc = write_page(&request, method, path, &error, &content_type);
    if (rc < 0) {
        content_type = "text/plain; charset=utf-8";
        rewind(request.out);
        escape_write(request.out, error.message, SYNTAX_LINE);
        fputc('\n', request.out);
    }
    bool failed = ferror(request.out);
    if (fclose(request.out) == 0 && !failed)
        return reply(connection, rc, content_type, body, size);
    free(body);
    return MHD_NO;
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
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (address->any.sa_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    server =
        MHD_start_daemon(flags, 0, NULL, NULL, serve, daemon, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    return server ? 0
                  : error_set(error, -ENOMEM,
                              "cannot serve HTTP on %s: out of memory, threads or descriptors",
                              chosen);
}

struct stopping {
    struct work work;
    struct daemon *daemon;
    _Atomic bool is_done;
};

static void stop_server(struct work *work)
{
    struct stopping *stopping = CONTAINER_OF(work, struct stopping, work);
    struct daemon *daemon = stopping->daemon;
    workers_begin_wait();
    MHD_stop_daemon(server);
    workers_end_wait();
    stopping->is_done = true;
    loop_interrupt(daemon);
}

/* The loop goes on meanwhile, since a request may still need an answer from a remote session. */
static void stop(struct daemon *daemon)
{
    if (!server)
        return;
    struct stopping stopping = {{stop_server, .rank = RANK_REQUEST}, .daemon = daemon};
    workers_submit(daemon->workers, &stopping.work);
    while (!stopping.is_done)
        loop_turn(daemon);
}

const struct service http_service = {start, .stop = stop};
