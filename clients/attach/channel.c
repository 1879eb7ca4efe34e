#include "clients/attach/channel.h"

#include "common/io.h"
#include "common/pidfd.h"
#include "common/ptrace/filters.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/un.h>

enum { PIDFD_OF_THREAD = O_EXCL, KIND = SOCK_SEQPACKET | SOCK_CLOEXEC, BACKLOG = 16 };

/* Our own descriptor for one of the host's, or a negative errno. */
static int copy_descriptor(const struct loan *loan, int fd)
{
    int copy = pidfd_copy_descriptor(loan->host->pidfd, fd);
    /* The first thread may have ended. Linux has descriptors for the others from 6.9 on. */
    int thread = copy < 0 ? pidfd_for(loan->tracee.tid, PIDFD_OF_THREAD) : -1;
    if (thread >= 0)
        copy = pidfd_copy_descriptor(thread, fd);
    copy = copy < 0 ? -errno : copy;
    io_close(&thread);
    return copy;
}

/* Anyone may connect to an abstract name. */
static int accept_host(const struct loan *loan, int listener)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.pid == loan->host->pid)
            return fd;
    }
    return -errno;
}

static int have_host_connect(struct loan *loan, int theirs)
{
    uint64_t secret = 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, KIND | SOCK_NONBLOCK, 0);
    bool listens = getrandom(&secret, sizeof secret, 0) > 0 &&
                   sprintf(address.sun_path + 1, "tapline-attach-%" PRIx64, secret) > 0 &&
                   bind(listener, (void *)&address, sizeof address) == 0 &&
                   listen(listener, BACKLOG) == 0 &&
                   remote_write(loan->tracee.tid, loan->data, &address, sizeof address);
    int rc = listens
                 ? (int)LOAN_SYSCALL(loan, connect, (uint64_t)theirs, loan->data, sizeof address)
                 : -errno;
    rc = rc < 0 ? rc : accept_host(loan, listener);
    io_close(&listener);
    return rc;
}

/* Needs no right beyond ptrace, but works only within one network namespace. */
static int open_by_name(struct loan *loan, struct error *error, int *theirs)
{
    /* The host must never wait, not even behind others who have found the name. */
    long fd = LOAN_SYSCALL(loan, socket, AF_UNIX, KIND | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return loan_explain(fd, "make a socket", error);
    int ours = have_host_connect(loan, (int)fd);
    if (ours >= 0) {
        *theirs = (int)fd;
        return ours;
    }
    LOAN_SYSCALL(loan, close, (uint64_t)fd);
    if (ours == -ECONNREFUSED)
        return error_set(error, -EIO,
                         "the kernel will not copy its descriptors for us, and it is in another "
                         "network namespace; run tapline in that namespace");
    return loan_explain(ours, "connect to us", error);
}

int channel_open(struct loan *loan, struct error *error, int *theirs)
{
    int pair[2];
    *theirs = -1;
    long rc = LOAN_SYSCALL(loan, socketpair, AF_UNIX, KIND, 0, loan->data);
    if (rc < 0 || !remote_read(loan->tracee.tid, loan->data, pair, sizeof pair))
        return loan_explain(rc, "make a socket", error);
    int ours = copy_descriptor(loan, pair[1]);
    LOAN_SYSCALL(loan, close, (uint64_t)pair[1]);
    if (ours >= 0) {
        *theirs = pair[0];
        return ours;
    }
    LOAN_SYSCALL(loan, close, (uint64_t)pair[0]);
    /* Docker's filter allows ptrace, but not the copy. Any other might kill the host for more. */
    return filters_are_like_ours(loan->tracee.tid) ? open_by_name(loan, error, theirs)
                                                   : loan_explain(ours, "share a socket", error);
}
