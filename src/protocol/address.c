#include "protocol/address.h"

#include "common/hash.h"
#include "common/io.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int parse_path(const char *path, struct error *error, struct address *out)
{
    /* Made absolute, because the profiled program may change its directory. */
    char folder[ADDRESS_MAX_PATH] = "";
    bool relative = path[0] != '/';
    *out = (struct address){.local.sun_family = AF_UNIX, .size = sizeof out->local};
    if ((relative && !getcwd(folder, sizeof folder)) ||
        snprintf(out->local.sun_path, ADDRESS_MAX_PATH, "%s%s%s", folder, relative ? "/" : "",
                 path) >= ADDRESS_MAX_PATH)
        return error_set(error, -ENAMETOOLONG,
                         "the socket path %s is longer than the %d bytes that Linux allows; use a "
                         "shorter one, or a shorter XDG_RUNTIME_DIR",
                         path, ADDRESS_MAX_PATH - 1);
    snprintf(out->text, sizeof out->text, "unix:%.*s", ADDRESS_MAX_PATH, out->local.sun_path);
    return 0;
}

static bool parse_tcp(const char *text, struct address *out)
{
    const char *colon = strrchr(text, ':');
    if (!colon)
        return false;
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    if (*end || port == 0 || port > UINT16_MAX)
        return false;

    bool bracketed = text[0] == '[' && colon[-1] == ']';
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    *out = (struct address){0};
    snprintf(out->text, sizeof out->text, "tcp:%s", text);
    if (bracketed) {
        out->ipv6.sin6_family = AF_INET6;
        out->ipv6.sin6_port = htons((uint16_t)port);
        out->size = sizeof out->ipv6;
        return inet_pton(AF_INET6, host, &out->ipv6.sin6_addr) == 1;
    }
    out->ipv4.sin_family = AF_INET;
    out->ipv4.sin_port = htons((uint16_t)port);
    out->size = sizeof out->ipv4;
    bool local = !host[0] || strcmp(host, "localhost") == 0;
    return inet_pton(AF_INET, local ? "127.0.0.1" : host, &out->ipv4.sin_addr) == 1;
}

int address_parse(const char *text, struct error *error, struct address *out)
{
    if (strncmp(text, "unix:", 5) == 0 && text[5])
        return parse_path(text + 5, error, out);
    if (strncmp(text, "tcp:", 4) == 0 && parse_tcp(text + 4, out))
        return 0;
    if (strchr(text, '/'))
        return parse_path(text, error, out);
    return error_set(error, -EINVAL,
                     "'%s' is not an address; write unix:PATH or tcp:IP:PORT, such as "
                     "tcp:127.0.0.1:7070",
                     text);
}

/* The XDG specification has relative paths ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

int address_runtime(const char *name, struct error *error, struct address *out)
{
    char path[2 * ADDRESS_MAX_PATH];
    const char *base = absolute_variable("XDG_RUNTIME_DIR");
    if (base)
        snprintf(path, sizeof path, "%s/tapline/%s", base, name);
    else
        snprintf(path, sizeof path, "/tmp/tapline-%u/%s", geteuid(), name);
    int rc = parse_path(path, error, out);
    if (rc < 0)
        return rc;

    *strrchr(path, '/') = '\0';
    struct stat folder;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &folder) < 0)
        return error_system(error, "cannot make the socket folder %s (check XDG_RUNTIME_DIR)",
                            path);
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 077))
        return error_set(error, -EPERM,
                         "%s is not a folder of yours with mode 0700, so others could get in; "
                         "remove it, or set XDG_RUNTIME_DIR",
                         path);
    return 0;
}

int address_forwarder(const struct address *upstream, struct error *error, struct address *out)
{
    /* The token is part of the name, so that a forwarder never serves a caller with another. */
    char token[TOKEN_MAX];
    int rc = address_token(error, token);
    if (rc < 0)
        return rc;
    char name[32];
    uint64_t hash = hash_bytes(token, strlen(token), hash_bytes(&upstream->any, upstream->size, 0));
    snprintf(name, sizeof name, "tcp-%08" PRIx32, (uint32_t)hash);
    return address_runtime(name, error, out);
}

int address_connect(const struct address *address, int patience_ms)
{
    /* The kernel would go on calling a dead machine for two minutes. */
    if (address_is_tcp(address) && (patience_ms < 0 || patience_ms > ADDRESS_PATIENCE_S * 1000))
        patience_ms = ADDRESS_PATIENCE_S * 1000;
    int flags = SOCK_CLOEXEC | (patience_ms ? 0 : SOCK_NONBLOCK);
    int fd = socket(address->any.sa_family, SOCK_STREAM | flags, 0);
    if (fd < 0)
        return -errno;
    if (patience_ms > 0)
        io_set_timeout(fd, SO_SNDTIMEO, patience_ms);
    if (connect(fd, &address->any, address->size) < 0) {
        int cause = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
        close(fd);
        return -cause;
    }
    if (patience_ms > 0)
        io_set_timeout(fd, SO_SNDTIMEO, 0);
    if (address_is_tcp(address))
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int address_state_path(const char *name, struct error *error, char path[PATH_MAX])
{
    const char *state = absolute_variable("XDG_STATE_HOME");
    const char *base = state ? state : absolute_variable("HOME");
    if (!base)
        return error_set(error, -ENOENT, "neither XDG_STATE_HOME nor HOME is set");
    if (snprintf(path, PATH_MAX, "%s%s/tapline/%s", base, state ? "" : "/.local/state", name) >=
        PATH_MAX)
        return error_set(error, -ENAMETOOLONG, "the path of the state folder is too long");
    return 0;
}

int address_token(struct error *error, char token[TOKEN_MAX])
{
    char path[PATH_MAX];
    char stored[TOKEN_MAX] = "";
    const char *text = getenv("TAPLINE_TOKEN");
    if (!text || !*text) {
        text = stored;
        if (address_state_path("token", error, path) == 0)
            io_read_text(path, stored, sizeof stored);
    }

    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length && strchr(blanks, text[length - 1]))
        length--;
    snprintf(token, TOKEN_MAX, "%.*s", (int)length, text);
    if (!length)
        return error_set(error, -ENOENT,
                         "TCP needs the daemon's token; set TAPLINE_TOKEN to the contents of the "
                         "file 'token' in the daemon's state folder");
    return 0;
}
