/* Descriptors, and messages that carry them. Nothing here allocates or raises SIGPIPE on a socket.
 */
#ifndef COMMON_IO_H
#define COMMON_IO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

enum { IO_MAX_FDS = 4 };

/* What came with a message. The receiver owns the descriptors. */
struct io_extras {
    int fds[IO_MAX_FDS];
    size_t fd_count;
    struct ucred sender; /* filled in only where the socket has SO_PASSCRED */
};

/* One sendmsg. Returns the bytes sent, or a negative errno. */
ssize_t io_send(int socket, const struct iovec *parts, size_t part_count, const int *fds,
                size_t fd_count, int flags);
/* One recvmsg that does not wait. Adds to `extras`; descriptors that do not fit are closed. */
ssize_t io_receive(int socket, void *buffer, size_t size, struct io_extras *extras);
/* A copy of the descriptor in the next message, which stays queued; -1 if there is none. */
int io_peek_descriptor(int socket);
void io_extras_close(struct io_extras *extras);
/* Waits for all of it. False if the stream ends or fails first. */
bool io_receive_all(int socket, void *buffer, size_t size);

/* Returns 0 or a negative errno. */
int io_write_all(int fd, const void *data, size_t size);
/* Reads the start of a file as a string. Returns its length, or a negative errno. */
ssize_t io_read_text(const char *path, char *text, size_t size);
/* Closes *fd if it is open, and sets it to -1. */
void io_close(int *fd);
void io_close_from(unsigned first);
/* Whether a read would return at once. */
bool io_readable(int fd, int timeout_ms);

/* `option` is SO_SNDTIMEO or SO_RCVTIMEO, and 0 is no limit. */
void io_set_timeout(int socket, int option, int timeout_ms);

/* Names a socket for as long as the system is up; 0 for any other descriptor. */
uint64_t io_cookie(int fd);
/*
 * Moves a descriptor away from the low numbers that a program expects to get. Where it can, it goes
 * above the soft limit, and so takes none of the numbers that the program may use.
 */
int io_move_high(int fd);

#endif
