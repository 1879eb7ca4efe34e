#include "clients/rpc/client.h"

#include "common/io.h"
#include "common/program.h"
#include "protocol/launch.h"
#include "protocol/options.h"
#include "protocol/rpc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    return rc < 0 ? rc : launch_connect(&client->address, daemon, upstream, error);
}

static int connect_to_own(struct client *client, enum client_start start, struct error *error)
{
    int rc = address_runtime("control.sock", error, &client->address);
    if (rc < 0)
        return rc;
    if (start != CLIENT_NO_START)
        return launch(client, NULL, error);
    int fd = address_connect(&client->address, 0);
    return fd < 0 ? error_set(error, -ESRCH, "no daemon is running") : fd;
}

static int connect_to_chosen(struct client *client, const char *text, struct error *error)
{
    int rc = address_parse(text, error, &client->address);
    if (rc == 0 && address_is_tcp(&client->address))
        rc = address_token(error, client->token);
    if (rc < 0)
        return rc;
    int fd = address_connect(&client->address, 0);
    errno = -fd;
    return fd < 0 ? error_system(error,
                                 "cannot reach a daemon at %s (start one with 'taplined --listen')",
                                 client->address.text)
                  : fd;
}

static int take(struct client *client, int fd, struct error *error)
{
    if (fd < 0)
        return fd;
    client->fd = fd;
    return (client->input = fdopen(fd, "r")) ? 0 : error_memory(error);
}

/* The daemon is asked first, so that a wrong address or token is told before a program starts. */
static int switch_to_forwarder(struct client *client, struct error *error)
{
    const char *result;
    int rc = client_call(client, "status", NULL, NULL, 0, error, &result);
    struct address upstream = client->address;
    client_close(client);
    rc = rc < 0 ? rc : address_forwarder(&upstream, error, &client->address);
    return rc < 0 ? rc : take(client, launch(client, &upstream, error), error);
}

/* A process that has just started on this machine may not be known upstream yet. */
static void let_forwarder_catch_up(const struct address *upstream)
{
    struct client forwarder = {.fd = -1};
    struct error ignored;
    const char *result;
    if (address_forwarder(upstream, &ignored, &forwarder.address) == 0 &&
        take(&forwarder, address_connect(&forwarder.address, 0), &ignored) == 0)
        client_call(&forwarder, "status", NULL, NULL, 0, &ignored, &result);
    client_close(&forwarder);
}

int client_open(struct client *client, const cJSON *options, enum client_start start,
                struct error *error)
{
    *client = (struct client){.fd = -1};
    const char *chosen = json_text(options, "connect", getenv("TAPLINE_CONNECT"));
    int fd = chosen && *chosen ? connect_to_chosen(client, chosen, error)
                               : connect_to_own(client, start, error);
    int rc = take(client, fd, error);
    if (rc < 0 || !address_is_tcp(&client->address))
        return rc;
    if (start == CLIENT_FOR_AGENT)
        return switch_to_forwarder(client, error);
    let_forwarder_catch_up(&client->address);
    return 0;
}

void client_close(struct client *client)
{
    if (client->input)
        fclose(client->input);
    else
        io_close(&client->fd);
    free(client->line);
    *client = (struct client){.fd = -1};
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
    rpc_send(client->fd, rpc_request(method, sent, true), fds, fd_count);
    cJSON_Delete(sent);
}

int client_call(struct client *client, const char *method, const cJSON *params, const int *fds,
                size_t fd_count, struct error *error, const char **result)
{
    client_send(client, method, params, fds, fd_count);
    if (!client_read_line(client))
        return error_set(error, -EIO, "the daemon at %s went away", client->address.text);
    return rpc_read_reply(client->line, error, result);
}
