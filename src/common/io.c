#include "common/io.h"

#include "common/linux.h"
#include "common/procfs/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

union control {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(IO_MAX_FDS * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

ssize_t io_send(int socket, const struct iovec *parts, size_t part_count, const int *fds,
                size_t fd_count, int flags)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = part_count};
    if (fd_count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        control.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof *fds);
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
    return sent < 0 ? -errno : sent;
}

static void take_fds(const struct cmsghdr *header, struct io_extras *extras)
{
    for (size_t at = CMSG_LEN(0); at + sizeof(int) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, (const char *)header + at, sizeof fd);
        if (extras->fd_count < IO_MAX_FDS)
            extras->fds[extras->fd_count++] = fd;
        else
            close(fd);
    }
}

static ssize_t receive(int socket, void *buffer, size_t size, int flags, struct io_extras *extras)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t got =
        TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    if (got < 0)
        return -errno;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_RIGHTS)
            take_fds(part, extras);
        else if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&extras->sender, CMSG_DATA(part), sizeof extras->sender);
    }
    return got;
}

ssize_t io_receive(int socket, void *buffer, size_t size, struct io_extras *extras)
{
    return receive(socket, buffer, size, 0, extras);
}

int io_peek_descriptor(int socket)
{
    struct io_extras extras = {0};
    receive(socket, &(char){0}, 1, MSG_PEEK, &extras);
    int fd = extras.fd_count ? extras.fds[--extras.fd_count] : -1;
    io_extras_close(&extras);
    return fd;
}

void io_extras_close(struct io_extras *extras)
{
    while (extras->fd_count)
        io_close(&extras->fds[--extras->fd_count]);
}

bool io_receive_all(int socket, void *buffer, size_t size)
{
    char *out = buffer;
    for (ssize_t got; size; out += got, size -= (size_t)got) {
        if ((got = TEMP_FAILURE_RETRY(recv(socket, out, size, MSG_WAITALL))) <= 0)
            return false;
    }
    return true;
}

int io_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)data + done;
        ssize_t written = send(fd, rest, size - done, MSG_NOSIGNAL);
        if (written < 0 && errno == ENOTSOCK)
            written = write(fd, rest, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

ssize_t io_read_text(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, text, size - 1));
    if (length < 0)
        length = -errno;
    else
        text[length] = '\0';
    close(fd);
    return length;
}

void io_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void io_close_from(unsigned first)
{
    syscall(SYS_close_range, first, ~0U, 0);
}

bool io_readable(int fd, int timeout_ms)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watch, 1, timeout_ms)) > 0;
}

void io_set_timeout(int socket, int option, int timeout_ms)
{
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof timeout);
}

uint64_t io_cookie(int fd)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof cookie;
    return getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

/* Descriptors go not far above this, because every fork copies the table. */
enum { USUAL_LIMIT = 1024 };

/* Raises the soft limit for a moment, which no other thread must see. */
static int copy_above_limit(int fd, const struct rlimit *limit)
{
    if (limit->rlim_cur == limit->rlim_max || tasks_count_own() != 1 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit->rlim_max, limit->rlim_max}) < 0)
        return -1;
    /* A low limit may be raised again. */
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, USUAL_LIMIT);
    if (copy < 0)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)limit->rlim_cur);
    setrlimit(RLIMIT_NOFILE, limit);
    return copy;
}

int io_move_high(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int top = limit.rlim_cur < USUAL_LIMIT ? (int)limit.rlim_cur : USUAL_LIMIT;
    int moved = limit.rlim_cur <= USUAL_LIMIT ? copy_above_limit(fd, &limit) : -1;
    if (moved < 0)
        moved = fcntl(fd, F_DUPFD_CLOEXEC, top - top / 8);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}
