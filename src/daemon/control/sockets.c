#include "daemon/control/sockets.h"

#include "common/clock.h"
#include "daemon/control/connection.h"
#include "daemon/sources/hellos.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

enum { KEEPALIVE_IDLE_S = 60, KEEPALIVE_PERIOD_S = 10, HELLOS_AT_A_TIME = 4096 };

/*
 * Processes can start faster than their sessions are dealt with. Their hellos then stay in the
 * socket, which holds the next ones up once it is full.
 */
enum { MAX_STARTING_SESSIONS = 64, PAUSE_MS = 2 };

/*
 * The same holds for a run whose ended sessions wait for its recording. An agent takes a hello that
 * stays unread for a silent daemon, so up to the second limit the socket is still emptied at times.
 */
enum { MANY_UNWRITTEN_SESSIONS = 128, MAX_UNWRITTEN_SESSIONS = 1024 };
#define MAX_HOLD_NS (2 * NS_PER_S)

enum socket_kind { LISTENER, UNIDENTIFIED, HELLO_SOCKET };

struct watched_socket {
    struct fd_watch watch;
    enum socket_kind kind;
    int fd;
    bool paused;
    uint64_t emptied_ns;
    struct ucred peer;
    struct run *run;
    struct watched_socket *prev, *next;
};

struct sockets {
    struct watched_socket *list;
    uv_timer_t pause;
    /* Counted apart, so that no other user can keep the owner out. */
    size_t own_unidentified, other_unidentified;
};

static size_t *unidentified_count(struct daemon *daemon, uid_t user)
{
    return daemon_lets_see(user, geteuid()) ? &daemon->sockets->own_unidentified
                                            : &daemon->sockets->other_unidentified;
}

static bool has_room_for(struct daemon *daemon, uid_t user)
{
    return *unidentified_count(daemon, user) <
           (daemon_lets_see(user, geteuid()) ? CONNECTION_MAX : CONNECTION_MAX_OF_OTHERS);
}

static bool control(struct daemon *daemon, int operation, struct watched_socket *watched)
{
    return loop_watch(daemon, operation, watched->fd, watched->paused ? 0 : EPOLLIN,
                      &watched->watch);
}

static void set_paused(struct daemon *daemon, struct watched_socket *watched, bool paused)
{
    watched->paused = paused;
    control(daemon, EPOLL_CTL_MOD, watched);
}

/* Returns its descriptor. */
static int remove_socket(struct daemon *daemon, struct watched_socket *watched)
{
    DL_DELETE(daemon->sockets->list, watched);
    *unidentified_count(daemon, watched->peer.uid) -= watched->kind == UNIDENTIFIED;
    if (watched->run)
        watched->run->hello_socket_closed = true;
    run_release(watched->run);
    control(daemon, EPOLL_CTL_DEL, watched);
    int fd = watched->fd;
    free(watched);
    return fd;
}

static void serve(struct daemon *daemon, struct fd_watch *watch);

static struct watched_socket *add_socket(struct daemon *daemon, enum socket_kind kind, int fd)
{
    struct watched_socket *watched = malloc(sizeof *watched);
    if (watched)
        *watched = (struct watched_socket){{serve}, kind, .fd = fd};
    if (!watched || !control(daemon, EPOLL_CTL_ADD, watched)) {
        if (kind == UNIDENTIFIED)
            connection_tell_shortage(fd);
        free(watched);
        close(fd);
        return NULL;
    }
    fcntl(fd, F_SETFL, O_NONBLOCK);
    DL_APPEND(daemon->sockets->list, watched);
    return watched;
}

/* Returns what io_receive did. */
static ssize_t take_hello(struct daemon *daemon, const struct watched_socket *watched)
{
    struct hello hello = {watched->run, .extras.sender = watched->peer};
    ssize_t size = io_receive(watched->fd, hello.message, HELLO_MAX_SIZE, &hello.extras);
    hello.size = (size_t)size;
    if (size > 0)
        hellos_admit(daemon, &hello);
    io_extras_close(&hello.extras);
    return size;
}

static void resume_all(struct daemon *daemon)
{
    struct watched_socket *watched;
    DL_FOREACH (daemon->sockets->list, watched) {
        if (watched->paused)
            set_paused(daemon, watched, false);
    }
}

static void end_pause(uv_timer_t *timer)
{
    resume_all(timer->loop->data);
}

static bool must_hold(const struct daemon *daemon, const struct watched_socket *watched)
{
    unsigned unwritten = watched->run->unwritten_sessions;
    return daemon->starting_sessions >= MAX_STARTING_SESSIONS ||
           unwritten >= MAX_UNWRITTEN_SESSIONS ||
           (unwritten >= MANY_UNWRITTEN_SESSIONS &&
            clock_now_ns() - watched->emptied_ns < MAX_HOLD_NS);
}

static void serve_hello_socket(struct daemon *daemon, struct watched_socket *watched,
                               bool takes_all)
{
    /* The other end closes with a message unread, and the error for that comes before any hello. */
    ssize_t size = 1;
    for (size_t i = 0; i < HELLOS_AT_A_TIME && (size > 0 || size == -ECONNRESET); i++) {
        /* One that is paused is served only once its other end has closed. */
        if (!takes_all && !watched->paused && must_hold(daemon, watched)) {
            set_paused(daemon, watched, true);
            uv_timer_start(&daemon->sockets->pause, end_pause, PAUSE_MS, 0);
            return;
        }
        size = take_hello(daemon, watched);
    }
    if (size == -EAGAIN)
        watched->emptied_ns = clock_now_ns();
    if (size <= 0 && size != -EAGAIN && size != -ECONNRESET)
        close(remove_socket(daemon, watched));
}

static void serve_unidentified(struct daemon *daemon, struct watched_socket *watched)
{
    char first;
    ssize_t size = recv(watched->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size > 0 && first != FRAME_MAGIC[0]) {
        struct ucred peer = watched->peer;
        connection_start(daemon, remove_socket(daemon, watched), &peer);
        return;
    }
    if (size > 0 && daemon_admits(daemon, watched->peer.uid))
        take_hello(daemon, watched);
    close(remove_socket(daemon, watched));
}

static void admit(struct daemon *daemon, int fd, bool is_tcp)
{
    struct ucred peer;
    if (is_tcp) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* By default, the sessions of a machine that has died would run for two more hours. */
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_PERIOD_S}, sizeof(int));
        connection_start(daemon, fd, NULL);
    } else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
               !has_room_for(daemon, peer.uid)) {
        connection_refuse(fd, "the daemon has too many connections");
    } else if (!daemon_admits(daemon, peer.uid)) {
        connection_refuse(fd,
                          "this daemon is another user's; its owner can add you with --allow-user");
    } else {
        struct watched_socket *watched = add_socket(daemon, UNIDENTIFIED, fd);
        if (watched) {
            watched->peer = peer;
            ++*unidentified_count(daemon, peer.uid);
            serve_unidentified(daemon, watched);
        }
    }
}

static void serve_listener(struct daemon *daemon, struct watched_socket *watched)
{
    for (;;) {
        struct sockaddr from = {0};
        int fd = accept4(watched->fd, &from, &(socklen_t){sizeof from}, SOCK_CLOEXEC);
        if (fd < 0)
            break;
        admit(daemon, fd, from.sa_family != AF_UNIX);
    }
    /* It would stay readable and keep the loop spinning. The timer tries again. */
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
        set_paused(daemon, watched, true);
}

/* Removes no other socket, which the loop may be about to serve. */
static void serve(struct daemon *daemon, struct fd_watch *watch)
{
    struct watched_socket *watched = CONTAINER_OF(watch, struct watched_socket, watch);
    if (watched->kind == LISTENER)
        serve_listener(daemon, watched);
    else if (watched->kind == UNIDENTIFIED)
        serve_unidentified(daemon, watched);
    else
        serve_hello_socket(daemon, watched, false);
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->sockets = calloc(1, sizeof *daemon->sockets)))
        return error_memory(error);
    return uv_timer_init(&daemon->loop, &daemon->sockets->pause);
}

int sockets_add_listener(struct daemon *daemon, int fd)
{
    return add_socket(daemon, LISTENER, fd) ? 0 : -ENOMEM;
}

void sockets_remove_listener(struct daemon *daemon, int fd)
{
    struct watched_socket *watched;
    DL_SEARCH_SCALAR(daemon->sockets->list, watched, fd, fd);
    if (watched)
        close(remove_socket(daemon, watched));
}

struct addition {
    int fd;
    struct run *run;
    bool added;
};

static void add_hello_socket(struct daemon *daemon, void *argument)
{
    struct addition *addition = argument;
    setsockopt(addition->fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    struct watched_socket *watched = add_socket(daemon, HELLO_SOCKET, addition->fd);
    if (watched)
        watched->run = run_retain(addition->run);
    addition->added = watched;
}

int sockets_add_hello_socket(struct daemon *daemon, int fd, struct run *run)
{
    struct addition addition = {.fd = fd, .run = run};
    if (loop_call(daemon, add_hello_socket, &addition))
        return addition.added ? 0 : -ENOMEM;
    close(fd);
    return -ESHUTDOWN;
}

static void serve_all(struct daemon *daemon, void *unused)
{
    (void)unused;
    struct watched_socket *watched;
    struct watched_socket *next;
    DL_FOREACH_SAFE (daemon->sockets->list, watched, next) {
        if (watched->kind == HELLO_SOCKET)
            serve_hello_socket(daemon, watched, true);
        else
            serve(daemon, &watched->watch);
    }
}

void sockets_admit_waiting(struct daemon *daemon)
{
    loop_call(daemon, serve_all, NULL);
    hellos_await(daemon);
}

const struct service sockets_service = {.start = start, .each_second = resume_all};

static void admit_last(struct daemon *daemon)
{
    serve_all(daemon, NULL);
    struct watched_socket *watched;
    DL_FOREACH (daemon->sockets->list, watched)
        control(daemon, EPOLL_CTL_DEL, watched);
    hellos_await(daemon);
}

const struct service last_hellos_service = {.stop = admit_last};
