/* The command line of taplined. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include "common/array.h"
#include "protocol/address.h"

/* The daemon starts itself with this, to trace in a process of its own. */
#define DAEMON_TRACER_OPTION "tracer-job"

enum daemon_role { ROLE_DAEMON, ROLE_HELP, ROLE_VERSION, ROLE_SYMBOL_READER, ROLE_TRACER };

struct daemon_options {
    enum daemon_role role;
    char tracer_job[32];
    bool is_detached; /* it was started on demand */
    unsigned workers;
    uint64_t quota_bytes;
    struct array listen;              /* struct address */
    struct array allowed_users;       /* uid_t */
    struct address upstream;          /* its size is 0 unless this is a forwarder */
    struct address http;              /* its size is 0 without --http */
    char http_text[ADDRESS_MAX_PATH]; /* as the user gave it */
};

/* `is_detached` is set even after an error. */
int daemon_options_parse(int argc, char **argv, struct error *error, struct daemon_options *out);

#endif
