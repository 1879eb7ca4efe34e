#include "daemon/control/snapshot.h"

#include "decode/stream/stored.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { SEND_SIZE = 1 << 20 };

static void send_tables(struct connection *connection)
{
    connection_begin_send(connection);
    ssize_t sent = 1;
    for (off_t offset = 0; sent > 0;)
        sent = TEMP_FAILURE_RETRY(
            sendfile(connection->fd, connection->extras.fds[0], &offset, SEND_SIZE));
    connection_end_send(connection);
    /* What came after half of the tables could not be told from them. */
    if (sent < 0)
        shutdown(connection->fd, SHUT_RDWR);
}

int snapshot_attach(struct connection *connection, const struct profile *profile,
                    struct error *error, cJSON *result)
{
    if (connection->afterwards)
        return error_set(error, -EINVAL, "a batch may hold only one such request");
    int fd = memfd_create("snapshot", MFD_CLOEXEC);
    errno = fd < 0 ? errno : -stored_write(fd, "{}", profile);
    if (errno) {
        int rc = error_system(error, "cannot copy the session");
        io_close(&fd);
        return rc;
    }
    /* The connection closes these once the request is served. */
    io_extras_close(&connection->extras);
    connection->extras = (struct io_extras){.fds = {fd}, .fd_count = 1};
    connection->afterwards = send_tables;
    json_add_u64(result, "bytes", (uint64_t)lseek(fd, 0, SEEK_END));
    return 0;
}

static int snapshot(struct connection *connection, const cJSON *params, struct error *error,
                    cJSON *result)
{
    if (json_get(params, "time"))
        return error_set(error, -EIO,
                         "--time needs a recording; make one with 'tapline run -o FILE'");
    struct target target = {0};
    struct profile *profile = NULL;
    int rc = connection_target(connection, params, error, &target);
    rc = rc < 0 ? rc : target_snapshot(&target, error, &profile);
    target_release(&target);
    rc = rc < 0 ? rc : snapshot_attach(connection, profile, error, result);
    profile_destroy(profile);
    return rc;
}

METHOD("snapshot", snapshot);
