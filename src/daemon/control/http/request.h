/* One HTTP request, from its headers to its response. The server decides when each step runs. */
#ifndef DAEMON_CONTROL_HTTP_REQUEST_H
#define DAEMON_CONTROL_HTTP_REQUEST_H

#include "daemon/control/http/http.h"

/* Checks the token, and has the page written to the request's `out`. */
int http_write_page(struct http_request *request, const char *method, const char *path,
                    struct error *error, const char **content_type);
/* Takes `body`. Unless `rc` is 0, that is the text of an error. False if it cannot be sent. */
bool http_reply(struct MHD_Connection *connection, int rc, const char *content_type, char *body,
                size_t size);

#endif
