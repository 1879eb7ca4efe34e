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
static int copy_descriptor(const struct borrowed_thread *borrowed, int fd)
{
    int copy = pidfd_copy_descriptor(borrowed->host->pidfd, fd);
    /* The first thread may have ended. Linux has descriptors for the others from 6.9 on. */
    int thread = copy < 0 ? pidfd_for(borrowed->tracee.tid, PIDFD_OF_THREAD) : -1;
    if (thread >= 0)
        copy = pidfd_copy_descriptor(thread, fd);
    copy = copy < 0 ? -errno : copy;
    io_close(&thread);
    return copy;
}

/* Anyone may connect to an abstract name. */
static int accept_host(const struct borrowed_thread *borrowed, int listener)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.pid == borrowed->host->pid)
            return fd;
    }
    return -errno;
}

static int have_host_connect(struct borrowed_thread *borrowed, int theirs)
{
    uint64_t secret = 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, KIND | SOCK_NONBLOCK, 0);
    bool listens = getrandom(&secret, sizeof secret, 0) > 0 &&
                   sprintf(address.sun_path + 1, "tapline-attach-%" PRIx64, secret) > 0 &&
                   bind(listener, (void *)&address, sizeof address) == 0 &&
                   listen(listener, BACKLOG) == 0 &&
                   remote_write(borrowed->tracee.tid, borrowed->data, &address, sizeof address);
    int rc = listens ? (int)BORROW_SYSCALL(borrowed, connect, (uint64_t)theirs, borrowed->data,
                                           sizeof address)
                     : -errno;
    rc = rc < 0 ? rc : accept_host(borrowed, listener);
    io_close(&listener);
    return rc;
}

/* Needs no right beyond ptrace, but works only within one network namespace. */
static int open_by_name(struct borrowed_thread *borrowed, struct error *error, int *theirs)
{
    /* The host must never wait, not even behind others who have found the name. */
    long fd = BORROW_SYSCALL(borrowed, socket, AF_UNIX, KIND | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return borrow_explain(fd, "make a socket", error);
    int ours = have_host_connect(borrowed, (int)fd);
    if (ours >= 0) {
        *theirs = (int)fd;
        return ours;
    }
    BORROW_SYSCALL(borrowed, close, (uint64_t)fd);
    if (ours == -ECONNREFUSED)
        return error_set(error, -EIO,
                         "the kernel will not copy its descriptors for us, and it is in another "
                         "network namespace; run tapline in that namespace");
    return borrow_explain(ours, "connect to us", error);
}

int channel_open(struct borrowed_thread *borrowed, struct error *error, int *theirs)
{
    int pair[2];
    *theirs = -1;
    long rc = BORROW_SYSCALL(borrowed, socketpair, AF_UNIX, KIND, 0, borrowed->data);
    if (rc < 0 || !remote_read(borrowed->tracee.tid, borrowed->data, pair, sizeof pair))
        return borrow_explain(rc, "make a socket", error);
    int ours = copy_descriptor(borrowed, pair[1]);
    BORROW_SYSCALL(borrowed, close, (uint64_t)pair[1]);
    if (ours >= 0) {
        *theirs = pair[0];
        return ours;
    }
    BORROW_SYSCALL(borrowed, close, (uint64_t)pair[0]);
    /* Docker's filter allows ptrace, but not the copy. Any other might kill the host for more. */
    return filters_are_like_ours(borrowed->tracee.tid)
               ? open_by_name(borrowed, error, theirs)
               : borrow_explain(ours, "share a socket", error);
}
