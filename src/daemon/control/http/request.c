#include "daemon/control/http/request.h"

#include "daemon/control/targets.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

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

int http_target(const struct http_request *request, struct error *error, struct target *out)
{
    int rc =
        targets_find(request->daemon, geteuid(), http_argument(request, "session"), error, out);
    return rc < 0 && rc != -ENOENT ? -EINVAL : rc;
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

static int write_index(struct http_request *request, struct error *error)
{
    (void)error;
    for (const char *last = "", *next; last; last = next) {
        next = NULL;
        REGISTRY_EACH (http_pages, page) {
            if (strcmp(page->path, last) > 0 && (!next || strcmp(page->path, next) < 0))
                next = page->path;
        }
        if (next)
            fprintf(request->out, "%s\n", next);
    }
    return 0;
}

HTTP_PAGE("/", PLAIN_TEXT, write_index);

int http_write_page(struct http_request *request, const char *method, const char *path,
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

bool http_reply(struct MHD_Connection *connection, int rc, const char *content_type, char *body,
                size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return false;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            rc < 0 ? PLAIN_TEXT : content_type);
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
    return result == MHD_YES;
}
