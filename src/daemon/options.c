#include "daemon/options.h"

#include "common/workers.h"
#include "protocol/options.h"
#include "protocol/symbol_reader.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_QUOTA_BYTES (UINT64_C(1) << 30)

OPTION(help, "taplined", "help", 'h', OPTION_FLAG, NULL, "Show this text");
OPTION(version, "taplined", "version", 0, OPTION_FLAG, NULL, "Show the version");
OPTION(allow_user, "taplined", "allow-user", 0, OPTION_TEXTS, "USER",
       "Let this user in on --listen unix:PATH");
OPTION(listen, "taplined", "listen", 0, OPTION_TEXTS, "ADDRESS",
       "Also listen on unix:PATH or tcp:IP:PORT");
OPTION(http, "taplined", "http", 0, OPTION_TEXT, "IP:PORT",
       "Serve Prometheus metrics and pprof profiles");
OPTION(quota, "taplined", "quota", 0, OPTION_SIZE, "BYTES",
       "Disk space for each user's sessions (1G)");
OPTION(workers, "taplined", "workers", 0, OPTION_COUNT, "N",
       "Threads that compute at a time (one for each core)");
OPTION(detach, "taplined", "detach", 0, OPTION_FLAG, NULL, NULL);
OPTION(forward, "taplined", "forward", 0, OPTION_TEXT, NULL, NULL);
OPTION(read_symbols, "taplined", SYMBOL_READER_OPTION, 0, OPTION_FLAG, NULL, NULL);
OPTION(tracer_job, "taplined", DAEMON_TRACER_OPTION, 0, OPTION_TEXT, NULL, NULL);

static int allow_user(struct daemon_options *options, const char *name, struct error *error)
{
    const struct passwd *account = getpwnam(name);
    char *end;
    uid_t uid = (uid_t)strtoul(name, &end, 10);
    if (!account && (*end || end == name))
        return error_set(error, -EINVAL, "--allow-user: there is no user '%s'", name);
    uid = account ? account->pw_uid : uid;
    return array_append(&options->allowed_users, sizeof uid, &uid, 1) ? 0 : error_memory(error);
}

static int add_listener(struct daemon_options *options, const char *text, struct error *error)
{
    struct address *address = ARRAY_PUSH(&options->listen, struct address);
    return address ? address_parse(text, error, address) : error_memory(error);
}

static int choose_http(struct daemon_options *options, const char *chosen, struct error *error)
{
    char text[ADDRESS_MAX_PATH];
    snprintf(text, sizeof text, "tcp:%s%s", strchr(chosen, ':') ? "" : ":", chosen);
    snprintf(options->http_text, sizeof options->http_text, "%s", chosen);
    if (address_parse(text, error, &options->http) < 0 || !address_is_tcp(&options->http))
        return error_set(error, -EINVAL, "--http takes IP:PORT, such as 127.0.0.1:7071, not '%s'",
                         chosen);
    return 0;
}

static enum daemon_role role_of(const cJSON *given)
{
    if (json_flag(given, "version"))
        return ROLE_VERSION;
    if (json_flag(given, "help"))
        return ROLE_HELP;
    if (json_flag(given, "read_symbols"))
        return ROLE_SYMBOL_READER;
    return json_get(given, "tracer_job") ? ROLE_TRACER : ROLE_DAEMON;
}

static int convert(const cJSON *given, struct error *error, struct daemon_options *out)
{
    out->role = role_of(given);
    snprintf(out->tracer_job, sizeof out->tracer_job, "%s", json_text(given, "tracer_job", ""));
    out->quota_bytes = json_u64(given, "quota", DEFAULT_QUOTA_BYTES);
    uint64_t workers = json_u64(given, "workers", workers_default_size());
    if (workers < 1 || workers > WORKERS_MAX_SIZE)
        return error_set(error, -EINVAL, "--workers must be from 1 to %d", WORKERS_MAX_SIZE);
    out->workers = (unsigned)workers;

    const char *upstream = json_text(given, "forward", NULL);
    const char *http = json_text(given, "http", NULL);
    int rc = upstream ? address_parse(upstream, error, &out->upstream) : 0;
    rc = rc < 0 || !http ? rc : choose_http(out, http, error);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(given, "allow_user"))
        rc = rc < 0 ? rc : allow_user(out, item->valuestring, error);
    cJSON_ArrayForEach (item, json_get(given, "listen"))
        rc = rc < 0 ? rc : add_listener(out, item->valuestring, error);
    return rc;
}

int daemon_options_parse(int argc, char **argv, struct error *error, struct daemon_options *out)
{
    cJSON *given = cJSON_CreateObject();
    int first_operand = options_parse("taplined", argc, argv, false, error, given);
    *out = (struct daemon_options){.is_detached = json_flag(given, "detach")};
    int rc = first_operand;
    if (first_operand >= argc)
        rc = convert(given, error, out);
    else if (first_operand >= 0)
        rc = error_set(error, -EINVAL, "unexpected argument '%s'; see --help", argv[first_operand]);
    cJSON_Delete(given);
    return rc;
}
