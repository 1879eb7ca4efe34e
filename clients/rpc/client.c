#include "clients/rpc/client.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/macros.h"
#include "common/procfs/tasks.h"
#include "common/program.h"
#include "protocol/launch.h"
#include "protocol/options.h"
#include "protocol/rpc.h"
#include "protocol/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WAIT_SLICE_MS = 100, MIN_STOPPED_MS = 300, MAX_STOPPED_S = 10 };

OPTION(connect, "*", "connect", 0, OPTION_TEXT, "ADDRESS",
       "Use the daemon at unix:PATH or tcp:IP:PORT");

int client_find_file(const char *relative, struct error *error, char path[PATH_MAX])
{
    if (program_beside("/proc/self/exe", relative, path))
        return 0;
    return error_set(error, -ENOENT,
                     "cannot find %s from the folder of tapline; build or install it again",
                     relative);
}

static int launch(struct client *client, const struct address *upstream, struct error *error)
{
    char daemon[PATH_MAX];
    int rc = client_find_file("taplined", error, daemon);
    return rc < 0 ? rc
                  : launch_connect(&client->address, daemon, upstream, client->patience_ms, error);
}

static int connect_to_own(struct client *client, enum client_start start, struct error *error)
{
    int rc = address_runtime("control.sock", error, &client->address);
    if (rc < 0)
        return rc;
    if (start != CLIENT_NO_START)
        return launch(client, NULL, error);
    int fd = address_connect(&client->address, client->patience_ms);
    return fd < 0 ? error_set(error, -ESRCH, "no daemon is running") : fd;
}

static int connect_to_chosen(struct client *client, const char *text, struct error *error)
{
    int rc = address_parse(text, error, &client->address);
    if (rc == 0 && address_is_tcp(&client->address))
        rc = address_token(error, client->token);
    if (rc < 0)
        return rc;
    int fd = address_connect(&client->address, client->patience_ms);
    if (fd < 0)
        error_format(error, -fd, "cannot reach a daemon at %s (start one with 'taplined --listen')",
                     client->address.text);
    return fd >= 0 || fd == -ETIMEDOUT ? fd : -EIO;
}

/* Not a proxy, which may rest while the daemon behind it works. */
static pid_t find_daemon(int fd)
{
    struct ucred peer = {0};
    char name[32] = "";
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    task_read((struct task){peer.pid, peer.pid}, "comm", name, sizeof name);
    return strcmp(name, "taplined\n") == 0 && !settings_debug("patient") ? peer.pid : 0;
}

/* Since the last call. True if that cannot be known. */
static bool daemon_has_run(struct client *client)
{
    clockid_t clock;
    uint64_t earlier_ns = client->daemon_cpu_ns;
    if (!client->daemon_pid || clock_getcpuclockid(client->daemon_pid, &clock) != 0)
        return true;
    client->daemon_cpu_ns = clock_read_ns(clock);
    return client->daemon_cpu_ns != earlier_ns;
}

static int take(struct client *client, int fd, struct error *error)
{
    if (fd < 0)
        return fd;
    client->fd = fd;
    client->daemon_pid = find_daemon(fd);
    /* These cover a daemon that stops in the middle of a message. */
    if (client->patience_ms > 0) {
        io_set_timeout(fd, SO_SNDTIMEO, client->patience_ms);
        io_set_timeout(fd, SO_RCVTIMEO, client->patience_ms);
    }
    return (client->input = fdopen(fd, "r")) ? 0 : error_memory(error);
}

/* The daemon is asked first, so that a wrong address or token is told before a program starts. */
static int switch_to_forwarder(struct client *client, struct error *error)
{
    const char *result;
    int rc = client_call(client, "status", NULL, NULL, 0, error, &result);
    struct client direct = *client;
    client_close(client);
    client->patience_ms = direct.patience_ms;
    client->has_timed_out = direct.has_timed_out;
    rc = rc < 0 && rc != -ETIMEDOUT ? rc
                                    : address_forwarder(&direct.address, error, &client->address);
    return rc < 0 ? rc : take(client, launch(client, &direct.address, error), error);
}

/* A process that has just started on this machine may not be known upstream yet. */
static void let_forwarder_catch_up(const struct address *upstream)
{
    struct client forwarder = {.fd = -1, .patience_ms = -1};
    struct error ignored;
    const char *result;
    if (address_forwarder(upstream, &ignored, &forwarder.address) == 0 &&
        take(&forwarder, address_connect(&forwarder.address, -1), &ignored) == 0)
        client_call(&forwarder, "status", NULL, NULL, 0, &ignored, &result);
    client_close(&forwarder);
}

static int open_directly(struct client *client, const char *connect, enum client_start start,
                         struct error *error)
{
    const char *chosen = connect ? connect : getenv("TAPLINE_CONNECT");
    int fd = chosen && *chosen ? connect_to_chosen(client, chosen, error)
                               : connect_to_own(client, start, error);
    return take(client, fd, error);
}

int client_open(struct client *client, const char *connect, enum client_start start,
                struct error *error)
{
    *client = (struct client){.fd = -1, .patience_ms = -1};
    int rc = open_directly(client, connect, start, error);
    if (rc == 0 && address_is_tcp(&client->address))
        let_forwarder_catch_up(&client->address);
    return rc;
}

int client_open_for_agent(struct client *client, const char *connect, int patience_ms,
                          struct error *error)
{
    *client = (struct client){.fd = -1, .patience_ms = patience_ms};
    int rc = open_directly(client, connect, CLIENT_START, error);
    return rc == 0 && address_is_tcp(&client->address) ? switch_to_forwarder(client, error) : rc;
}

void client_close(struct client *client)
{
    if (client->input)
        fclose(client->input);
    else
        io_close(&client->fd);
    free(client->line);
    run_page_unmap(client->page);
    *client = (struct client){.fd = -1, .patience_ms = -1};
}

char *client_read_line(struct client *client)
{
    ssize_t length = getline(&client->line, &client->line_capacity, client->input);
    return length > 0 && client->line[length - 1] == '\n' ? client->line : NULL;
}

void client_send(struct client *client, const char *method, const cJSON *params, const int *fds,
                 size_t fd_count)
{
    cJSON *sent = params ? cJSON_Duplicate(params, true) : cJSON_CreateObject();
    if (client->token[0])
        json_add_text(sent, "token", client->token);
    daemon_has_run(client);
    rpc_send(client->fd, rpc_request(method, sent, true), fds, fd_count);
    cJSON_Delete(sent);
}

/* Counts slices and not the clock, which also runs while this process is stopped. */
static bool await_reply(struct client *client)
{
    static struct run_page no_signs;
    const struct run_page *page = client->page ? client->page : &no_signs;
    uint32_t seconds = page->seconds;
    uint32_t upstream_seconds = page->upstream_seconds;
    bool has_run = false;
    for (int silent_ms = 0; !io_readable(client->fd, WAIT_SLICE_MS);) {
        has_run |= daemon_has_run(client);
        silent_ms = page->seconds == seconds ? silent_ms + WAIT_SLICE_MS : 0;
        seconds = page->seconds;
        /* The run has waited for that long once already. */
        int patience_ms = page->stalled ? CLIENT_MIN_PATIENCE_MS : client->patience_ms;
        if (!has_run && client->stopped_patience_ms)
            patience_ms = MAX(page->stalled ? 0 : client->stopped_patience_ms, MIN_STOPPED_MS);
        if (silent_ms >= patience_ms ||
            (page->upstream_seconds - upstream_seconds) * 1000L >= patience_ms)
            return false;
    }
    return true;
}

/* However long its work takes, a daemon that is not stopped runs once a second. */
static bool await_reply_while_it_runs(struct client *client)
{
    for (int still_s = 0; client->daemon_pid && !io_readable(client->fd, 1000);) {
        still_s = daemon_has_run(client) ? 0 : still_s + 1;
        if (still_s == MAX_STOPPED_S)
            return false;
    }
    return true;
}

static int read_reply(struct client *client, struct error *error, const char **result)
{
    if (client->patience_ms < 0 && !await_reply_while_it_runs(client))
        return error_set(error, -ETIMEDOUT,
                         "the daemon (pid %d) has been stopped or frozen for %d s; once it runs "
                         "again, it may still act on this request",
                         client->daemon_pid, MAX_STOPPED_S);
    client->reply_is_due = client->patience_ms >= 0 && !await_reply(client);
    if (!client->reply_is_due)
        return client_read_line(client)
                   ? rpc_read_reply(client->line, error, result)
                   : error_set(error, -EAGAIN, "the daemon at %s went away", client->address.text);
    client->has_timed_out = true;
    if (client->page)
        client->page->stalled = true;
    return error_set(error, -ETIMEDOUT, "the daemon did not answer within --max-stall");
}

int client_call(struct client *client, const char *method, const cJSON *params, const int *fds,
                size_t fd_count, struct error *error, const char **result)
{
    int rc = client->reply_is_due ? read_reply(client, error, result) : 0;
    if (rc < 0)
        return rc;
    client_send(client, method, params, fds, fd_count);
    return read_reply(client, error, result);
}
