/* What `taplined --http` serves. Each connection has a thread, which must not wait for the loop. */
#ifndef DAEMON_CONTROL_HTTP_HTTP_H
#define DAEMON_CONTROL_HTTP_HTTP_H

#include "daemon/sessions/session.h"

#include <stdio.h>

/* Running sessions beyond this many, the newest, are left out of lists. */
enum { HTTP_MAX_SESSIONS = 256 };

struct http_request {
    struct daemon *daemon;
    struct MHD_Connection *connection;
    FILE *out; /* the body of the answer */
};

struct http_page {
    const char *path, *content_type;
    /* -EINVAL, -ENOENT and -ENODATA are the client's fault. */
    int (*write)(const struct http_request *request, struct error *error);
};

REGISTRY_DECLARE(http_pages, struct http_page);

#define HTTP_PAGE(path, content_type, function)                                                    \
    static const struct http_page function##_page = {path, content_type, function};                \
    REGISTER(http_pages, function##_page)

/* NULL if the URL has none of this name. */
const char *http_argument(const struct http_request *request, const char *name);
/* How the client reaches us, as HOST:PORT. */
const char *http_host(const struct http_request *request);
/* The one that the argument "session" names as a TARGET would, for the caller to release. */
int http_session(const struct http_request *request, struct error *error, struct session **out);
/* False if the client left, or the daemon stops, before the time is over. */
bool http_wait(const struct http_request *request, uint64_t duration_ns);

extern const struct service http_service;

#endif
