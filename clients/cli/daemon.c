/* The commands about the daemon itself: `status` and `shutdown`. */
#include "clients/cli/command.h"
#include "clients/rpc/client.h"
#include "clients/rpc/target.h"

#include <inttypes.h>

static void write_status(const struct text *text, const cJSON *status)
{
    text_line(text, "taplined %s, pid %" PRIu64 ", up for %s, %s resident",
              json_text(status, "version", ""), json_u64(status, "pid", 0),
              figure_duration_in(status, "uptime_ns").text,
              figure_bytes_in(status, "rss_bytes").text);
    if (json_u64(status, "reader_rss_bytes", 0))
        text_line(text, "Symbols    %s resident in the child that reads them",
                  figure_bytes_in(status, "reader_rss_bytes").text);
    if (json_get(status, "workers"))
        text_line(text, "Workers    %s", figure_count_in(status, "workers").text);
    text_line(text, "Sessions   %s, of which %s running", figure_count_in(status, "sessions").text,
              figure_count_in(status, "running").text);
    text_wrap(text, "Stored     ", "%s of %s in %s", figure_bytes_in(status, "stored_bytes").text,
              figure_bytes_in(status, "quota_bytes").text, json_text(status, "store", ""));
    const cJSON *address;
    cJSON_ArrayForEach (address, json_get(status, "listening"))
        text_wrap(text, "Listening  ", "%s", json_string(address));
}

static int status(struct invocation *call, struct error *error)
{
    return command_ask_daemon(call, "status", write_status, error);
}

static void write_stopped(const struct text *text, const cJSON *answer)
{
    text_line(text,
              json_u64(answer, "pid", 0) ? "The daemon has stopped." : "No daemon was running.");
}

static int shut_down(struct invocation *call, struct error *error)
{
    struct client client;
    const char *result = "{\"pid\":null}";
    int rc = client_open(&client, call->connect, CLIENT_NO_START, error);
    rc = rc < 0 ? rc : client_call(&client, "shutdown", NULL, NULL, 0, error, &result);
    char *answer = rc == 0 || rc == -ESRCH ? strdup(result) : NULL;
    /* The connection closes when the daemon has saved its sessions and gone. */
    if (rc == 0)
        client_read_line(&client);
    client_close(&client);
    return answer   ? command_print(call, answer, write_stopped, error)
           : rc < 0 ? rc
                    : error_memory(error);
}

const struct command status_command = {"status",     "", 0, 0, "Show the daemon's state",
                                       .run = status};
const struct command shutdown_command = {
    "shutdown", "", 0, 0, "Stop the daemon; its sessions stay on disk", .run = shut_down};
