/*
 * timed_waits MILLISECONDS [NAME...]: makes each wait once, without libc and on a thread of its
 * own; a single one on the first thread. Prints its pid, and for each wait its name, its result and
 * the microseconds that it took. Aborts if a call changes a register.
 *
 * After a line of input, it sends three bytes to each socket and terminal, and interrupts the waits
 * that are left after another. With BALLAST set, it is large enough for an image.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

enum { EPOLL_PWAIT2 = 441, URING_EXT_ARG = 8, LARGE = 1 << 20 };

static long ms;
static struct timespec limit;
static char bytes[LARGE];
static __thread long took_us;
static _Atomic int peers[64], peer_count;
void *volatile ballast;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long call(long number, const long in[6])
{
    long start_us = now_us();
    long a = in[0], b = in[1], c = in[2];
    register long d __asm__("r10") = in[3], e __asm__("r8") = in[4], f __asm__("r9") = in[5];
    register double low __asm__("xmm0") = 1.5, high __asm__("xmm15") = 2.5;
    char carry;
    __asm__ volatile("stc\nsyscall\nsetc %1"
                     : "+a"(number), "=m"(carry), "+D"(a), "+S"(b), "+d"(c), "+r"(d), "+r"(e),
                       "+r"(f), "+x"(low), "+x"(high)
                     :
                     : "rcx", "r11", "memory");
    if (a != in[0] || b != in[1] || c != in[2] || d != in[3] || e != in[4] || f != in[5] ||
        low != 1.5 || high != 2.5 || !carry)
        abort();
    took_us = now_us() - start_us;
    return number;
}

#define CALL(name, ...) call(SYS_##name, (const long[6]){__VA_ARGS__})
#define AT(...) (long)&(__VA_ARGS__)

static int timed(int fd)
{
    struct timeval time = {limit.tv_sec, limit.tv_nsec / 1000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
    return fd;
}

static int pair(int type, int waiting_bytes)
{
    int fds[2];
    socketpair(AF_UNIX, type, 0, fds);
    if (waiting_bytes)
        send(fds[1], bytes, waiting_bytes, 0);
    peers[peer_count++] = fds[1];
    return timed(fds[0]);
}

static int full(void)
{
    int fd = pair(SOCK_STREAM, 0);
    while (send(fd, bytes, LARGE, MSG_DONTWAIT) > 0)
        ;
    return fd;
}

static int empty_pipe(void)
{
    int fds[2];
    return pipe(fds) ? -1 : fds[1];
}

static int listener(int family, struct sockaddr_storage *address, socklen_t *size)
{
    int fd = socket(family, SOCK_STREAM, 0);
    struct sockaddr_in any = {family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    (void)bind(fd, (void *)&any, family == AF_UNIX ? sizeof any.sin_family : sizeof any);
    listen(fd, 0);
    *size = sizeof *address;
    getsockname(fd, (void *)address, size);
    return timed(fd);
}

static long wait_to_connect(int family)
{
    struct sockaddr_storage address;
    socklen_t size;
    int fd = listener(family, &address, &size);
    (void)connect(socket(family, SOCK_STREAM, 0), (void *)&address, size);
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
    return CALL(connect, timed(socket(family, SOCK_STREAM, 0)), AT(address), size);
}

static long wait_on_terminal(int minimum)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(master);
    char name[64];
    ptsname_r(master, name, sizeof name);
    int fd = open(name, O_RDWR | O_NOCTTY);
    struct termios mode;
    tcgetattr(fd, &mode);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = minimum;
    mode.c_cc[VTIME] = ms / 100;
    tcsetattr(fd, TCSANOW, &mode);
    if (minimum && write(master, "ab", 2) != 2)
        abort();
    peers[peer_count++] = master;
    return CALL(read, fd, AT(bytes), 100);
}

static long wait_for_aio(long number, long submitted)
{
    aio_context_t context = 0;
    syscall(SYS_io_setup, 4, &context);
    struct iocb read = {.aio_fildes = open("/proc/self/exe", O_RDONLY), .aio_buf = AT(bytes)};
    syscall(SYS_io_submit, context, submitted, &(struct iocb *){&read});
    struct io_event events[2];
    return call(number, (const long[6]){context, 2, 2, AT(events), AT(limit)});
}

static long wait_for_uring(long submitted)
{
    struct io_uring_params ring = {0};
    int fd = syscall(SYS_io_uring_setup, 4, &ring);
    char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    /* Entries are zeroed, and so do nothing. */
    if (fd >= 0)
        *(unsigned *)(queue + ring.sq_off.tail) = submitted;
    long extra[3] = {0, 0, AT(limit)};
    return CALL(io_uring_enter, fd, submitted, 2, IORING_ENTER_GETEVENTS | URING_EXT_ARG, AT(extra),
                sizeof extra);
}

static long wait_for_semaphore(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = CALL(semtimedop, set, AT((struct sembuf){.sem_op = -1}), 1, AT(limit));
    semctl(set, 0, IPC_RMID);
    return result;
}

static int poller(void)
{
    int fd = epoll_create1(0);
    epoll_ctl(fd, EPOLL_CTL_ADD, pair(SOCK_STREAM, 0), &(struct epoll_event){.events = EPOLLIN});
    return fd;
}

#define PARTS(size) ((struct iovec[]){{bytes, 1}, {bytes, size}})
#define MESSAGE(size) ((struct msghdr){.msg_iov = PARTS(size), .msg_iovlen = 2})
#define MESSAGES ((struct mmsghdr[]){{MESSAGE(9), 0}, {MESSAGE(9), 0}})
#define ADDRESS                                                                                    \
    &(struct sockaddr_storage){0}, &(socklen_t)                                                    \
    {                                                                                              \
        0                                                                                          \
    }
#define WAITS(X)                                                                                   \
    X(epoll_wait, CALL(epoll_wait, poller(), AT(bytes), 1, ms))                                    \
    X(epoll_pwait, CALL(epoll_pwait, poller(), AT(bytes), 1, ms, AT((long){0}), 8))                \
    X(epoll_pwait2, call(EPOLL_PWAIT2, (const long[6]){poller(), AT(bytes), 1, AT(limit)}))        \
    X(sigtimedwait, CALL(rt_sigtimedwait, AT((long){1 << 20}), 0, AT(limit), 8))                   \
    X(semtimedop, wait_for_semaphore())                                                            \
    X(io_getevents, wait_for_aio(SYS_io_getevents, 0))                                             \
    X(io_getevents_some, wait_for_aio(SYS_io_getevents, 1))                                        \
    X(io_pgetevents, wait_for_aio(SYS_io_pgetevents, 0))                                           \
    X(io_uring, wait_for_uring(0))                                                                 \
    X(io_uring_submit, wait_for_uring(1))                                                          \
    X(read, CALL(read, pair(SOCK_STREAM, 0), AT(bytes), 9))                                        \
    X(readv, CALL(readv, pair(SOCK_DGRAM, 0), (long)PARTS(9), 2))                                  \
    X(recv, CALL(recvfrom, pair(SOCK_DGRAM, 0), AT(bytes), 9))                                     \
    X(recv_all, CALL(recvfrom, pair(SOCK_STREAM, 2), AT(bytes), 5, MSG_WAITALL))                   \
    X(recvmsg_all, CALL(recvmsg, pair(SOCK_STREAM, 2), AT(MESSAGE(4)), MSG_WAITALL))               \
    X(recvmmsg, CALL(recvmmsg, pair(SOCK_DGRAM, 1), (long)MESSAGES, 2))                            \
    X(write, CALL(write, full(), AT(bytes), 9))                                                    \
    X(send, CALL(sendto, full(), AT(bytes), 9))                                                    \
    X(sendmsg_some, CALL(sendmsg, pair(SOCK_STREAM, 0), AT(MESSAGE(LARGE))))                       \
    X(sendfile, CALL(sendfile, full(), open("/proc/self/exe", O_RDONLY), 0, 9))                    \
    X(sendfile_from, CALL(sendfile, empty_pipe(), pair(SOCK_STREAM, 0), 0, 9))                     \
    X(accept, CALL(accept4, listener(AF_INET, ADDRESS)))                                           \
    X(connect_tcp, wait_to_connect(AF_INET))                                                       \
    X(connect_unix, wait_to_connect(AF_UNIX))                                                      \
    X(terminal, wait_on_terminal(0))                                                               \
    X(terminal_some, wait_on_terminal(5))                                                          \
    X(select, CALL(select, 0, 0, 0, 0, AT((struct timeval){limit.tv_sec, limit.tv_nsec / 1000})))  \
    X(ppoll, CALL(ppoll, 0, 0, AT((struct timespec){limit.tv_sec, limit.tv_nsec})))                \
    X(poll, CALL(poll, 0, 0, ms))                                                                  \
    X(nanosleep, CALL(nanosleep, AT(limit)))                                                       \
    X(futex, CALL(futex, AT((int){0}), FUTEX_WAIT, 0, AT(limit)))

#define NAME(name, wait) #name,
#define MAKE(name, wait)                                                                           \
    if (!strcmp(wanted, #name))                                                                    \
        result = wait;

static void *make_wait(void *wanted)
{
    long result = -ENOENT;
    WAITS(MAKE)
    dprintf(STDOUT_FILENO, "%s %ld %ld\n", (char *)wanted, result, took_us);
    return NULL;
}

static void handle(int number)
{
    (void)number;
}

static void await_line(void)
{
    if (getchar() == EOF)
        exit(0);
}

int main(int argc, char **argv)
{
    static char *all[] = {WAITS(NAME) NULL};
    ms = atol(argv[1]);
    limit = (struct timespec){ms / 1000, ms % 1000 * 1000000};
    if (getenv("BALLAST"))
        ballast = memset(malloc(8 << 20), 1, 8 << 20);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    dprintf(STDOUT_FILENO, "%d %zu\n", getpid(),
            argc > 2 ? argc - 2 : sizeof all / sizeof *all - 1);
    pthread_t threads[sizeof all / sizeof *all];
    size_t count = 0;
    if (argc == 3)
        make_wait(argv[2]);
    for (char **name = argc > 2 ? argv + 2 : all; argc != 3 && *name; name++)
        pthread_create(&threads[count++], NULL, make_wait, *name);
    await_line();
    for (int i = 0; i < peer_count; i++) {
        if (write(peers[i], "abc", 3) != 3)
            abort();
    }
    await_line();
    for (size_t i = 0; i < count; i++)
        pthread_kill(threads[i], SIGUSR1);
    await_line();
}
