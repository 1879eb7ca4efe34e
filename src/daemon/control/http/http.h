/* What `taplined --http` serves. A page is written on the pool, as a request's answer is. */
#ifndef DAEMON_CONTROL_HTTP_HTTP_H
#define DAEMON_CONTROL_HTTP_HTTP_H

#include "daemon/control/targets.h"

#include <stdio.h>

/* Running sessions beyond this many, the newest, are left out of lists. */
enum { HTTP_MAX_SESSIONS = 256 };

struct http_request {
    struct daemon *daemon;
    struct MHD_Connection *connection;
    FILE *out; /* the body of the answer */

    /*
     * A page that covers a stretch of time sets these and returns 0. `finish` is called once that
     * time has come, or earlier with `is_given_up` if the client leaves or the daemon stops.
     */
    int (*finish)(struct http_request *request, bool is_given_up, struct error *error);
    uint64_t finish_ns;
    void *state;
};

struct http_page {
    const char *path, *content_type;
    /* -EINVAL, -ENOENT and -ENODATA are the client's fault. */
    int (*write)(struct http_request *request, struct error *error);
};

REGISTRY_DECLARE(http_pages, struct http_page);

#define HTTP_PAGE(path, content_type, function)                                                    \
    static const struct http_page function##_page = {path, content_type, function};                \
    REGISTER(http_pages, function##_page)

/* NULL if the URL has none of this name. */
const char *http_argument(const struct http_request *request, const char *name);
/* How the client reaches us, as HOST:PORT. */
const char *http_host(const struct http_request *request);
/* What the argument "session" names as a TARGET would, for the caller to release. */
int http_target(const struct http_request *request, struct error *error, struct target *out);

extern const struct service http_service;

#endif
