/* `ingest`: hands the output of Mono's log profiler to the daemon, as it comes. */
#include "clients/cli/command.h"
#include "clients/rpc/client.h"
#include "common/io.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* If the daemon stops reading, its last line says why. */
static int pass_on(int from, int to, const char *name, struct error *error)
{
    uint8_t bytes[1 << 16];
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes))) > 0 &&
           io_write_all(to, bytes, (size_t)size) == 0)
        continue;
    int rc = size < 0 ? error_system(error, "cannot read %s", name) : 0;
    shutdown(to, SHUT_WR);
    return rc;
}

static int tell_outcome(struct client *client, bool as_json, struct error *error)
{
    const char *line = client_read_line(client);
    cJSON *outcome = line ? json_parse(line) : NULL;
    cJSON *session = json_get(outcome, "result");
    int rc = 0;
    if (!session)
        rc = error_set(error, -EIO, "%s",
                       json_text(json_get(outcome, "error"), "message", "the daemon has gone"));
    command_pass_on_warnings(session);
    char *text = session && as_json ? cJSON_PrintUnformatted(json_keep_integers(session)) : NULL;
    if (text)
        puts(text);
    cJSON_free(text);
    cJSON_Delete(outcome);
    return rc;
}

static int ingest(struct invocation *call, struct error *error)
{
    bool is_stdin = !call->operand_count || strcmp(call->operands[0], "-") == 0;
    const char *name = is_stdin ? "standard input" : call->operands[0];
    if (is_stdin && isatty(STDIN_FILENO))
        return error_set(error, -EINVAL,
                         "ingest reads a pipe or a file, as in: "
                         "mono '--profile=log:alloc,output=|tapline ingest' app.exe");
    int fd = is_stdin ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(error, "cannot open %s", name);
    struct client client;
    const char *result;
    int rc = client_open(&client, call->connect, CLIENT_START, error);
    rc = rc < 0 ? rc : client_call(&client, "ingest", NULL, NULL, 0, error, &result);
    signal(SIGPIPE, SIG_IGN);
    /* A terminal's interrupt reaches the program too, whose last events are still to come. */
    if (is_stdin)
        signal(SIGINT, SIG_IGN);
    rc = rc < 0 ? rc : pass_on(fd, client.fd, name, error);
    rc = rc < 0 ? rc : tell_outcome(&client, call->as_json, error);
    client_close(&client);
    close(fd);
    return rc;
}

const struct command ingest_command = {
    "ingest",     "[FILE]", 0, 1, "Make a session from the output of Mono's log profiler",
    .run = ingest};
