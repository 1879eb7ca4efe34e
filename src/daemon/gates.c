#include "daemon/gates.h"

#include "common/clock.h"
#include "daemon/connection.h"
#include "daemon/hellos.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

enum {
    KEEPALIVE_IDLE_S = 60,
    KEEPALIVE_PERIOD_S = 10,
    HELLOS_AT_A_TIME = 4096,
    GATES_AT_A_TIME = 64
};

enum gate_kind { LISTENER, NEWCOMER, DOOR };

struct gate {
    enum gate_kind kind;
    int fd;
    bool paused;
    struct ucred peer;
    struct run *run;
    struct gate *prev, *next;
};

struct gates {
    /* Not a handle for each gate: libuv ends the process if it has no memory to watch one more. */
    int epoll;
    uv_poll_t poll;
    struct gate *list;
    size_t own_newcomers, other_newcomers; /* apart, so that no other user keeps the owner out */
};

static size_t *newcomers_like(struct daemon *daemon, uid_t user)
{
    return daemon_lets_see(user, geteuid()) ? &daemon->gates->own_newcomers
                                            : &daemon->gates->other_newcomers;
}

static bool has_room_for(struct daemon *daemon, uid_t user)
{
    return *newcomers_like(daemon, user) <
           (daemon_lets_see(user, geteuid()) ? CONNECTION_MAX : CONNECTION_MAX_GUESTS);
}

static bool control(struct daemon *daemon, int operation, struct gate *gate)
{
    struct epoll_event event = {gate->paused ? 0 : EPOLLIN, .data.ptr = gate};
    return epoll_ctl(daemon->gates->epoll, operation, gate->fd, &event) == 0;
}

static void set_paused(struct daemon *daemon, struct gate *gate, bool paused)
{
    gate->paused = paused;
    control(daemon, EPOLL_CTL_MOD, gate);
}

/* Returns its descriptor. */
static int remove_gate(struct daemon *daemon, struct gate *gate)
{
    DL_DELETE(daemon->gates->list, gate);
    *newcomers_like(daemon, gate->peer.uid) -= gate->kind == NEWCOMER;
    if (gate->run)
        gate->run->door_closed = true;
    run_release(gate->run);
    control(daemon, EPOLL_CTL_DEL, gate);
    int fd = gate->fd;
    free(gate);
    return fd;
}

static struct gate *add_gate(struct daemon *daemon, enum gate_kind kind, int fd)
{
    struct gate *gate = malloc(sizeof *gate);
    if (gate)
        *gate = (struct gate){kind, .fd = fd};
    if (!gate || !control(daemon, EPOLL_CTL_ADD, gate)) {
        free(gate);
        close(fd);
        return NULL;
    }
    fcntl(fd, F_SETFL, O_NONBLOCK);
    DL_APPEND(daemon->gates->list, gate);
    return gate;
}

/* Returns what io_receive did. */
static ssize_t take_hello(struct daemon *daemon, const struct gate *gate)
{
    struct hello hello = {gate->run, .extras.sender = gate->peer};
    ssize_t size = io_receive(gate->fd, hello.message, HELLO_MAX_SIZE, &hello.extras);
    hello.size = (size_t)size;
    if (size > 0)
        hellos_admit(daemon, &hello);
    io_extras_close(&hello.extras);
    return size;
}

static void serve_door(struct daemon *daemon, struct gate *gate)
{
    /* The other end closes with a message unread, and the error for that comes before any hello. */
    ssize_t size = 1;
    for (size_t i = 0; i < HELLOS_AT_A_TIME && (size > 0 || size == -ECONNRESET); i++)
        size = take_hello(daemon, gate);
    if (size <= 0 && size != -EAGAIN && size != -ECONNRESET)
        close(remove_gate(daemon, gate));
}

static void serve_newcomer(struct daemon *daemon, struct gate *gate)
{
    char first;
    ssize_t size = recv(gate->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size > 0 && first != FRAME_MAGIC[0]) {
        struct ucred peer = gate->peer;
        connection_start(daemon, remove_gate(daemon, gate), &peer);
        return;
    }
    if (size > 0 && daemon_admits(daemon, gate->peer.uid))
        take_hello(daemon, gate);
    close(remove_gate(daemon, gate));
}

static void welcome(struct daemon *daemon, int fd, bool is_tcp)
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
        struct gate *gate = add_gate(daemon, NEWCOMER, fd);
        if (gate) {
            gate->peer = peer;
            ++*newcomers_like(daemon, peer.uid);
            serve_newcomer(daemon, gate);
        }
    }
}

static void serve_listener(struct daemon *daemon, struct gate *gate)
{
    for (;;) {
        struct sockaddr from = {0};
        int fd = accept4(gate->fd, &from, &(socklen_t){sizeof from}, SOCK_CLOEXEC);
        if (fd < 0)
            break;
        welcome(daemon, fd, from.sa_family != AF_UNIX);
    }
    /* It would stay readable and keep the loop spinning. The timer tries again. */
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
        set_paused(daemon, gate, true);
}

static void serve(struct daemon *daemon, struct gate *gate)
{
    if (gate->kind == LISTENER)
        serve_listener(daemon, gate);
    else if (gate->kind == NEWCOMER)
        serve_newcomer(daemon, gate);
    else
        serve_door(daemon, gate);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct daemon *daemon = poll->loop->data;
    /* Serving a gate removes no other. */
    struct epoll_event ready[GATES_AT_A_TIME];
    int count = epoll_wait(daemon->gates->epoll, ready, GATES_AT_A_TIME, 0);
    for (int i = 0; i < count; i++)
        serve(daemon, ready[i].data.ptr);
}

static int start(struct daemon *daemon, struct error *error)
{
    struct gates *gates = daemon->gates = calloc(1, sizeof *gates);
    if (!gates)
        return error_memory(error);
    gates->epoll = epoll_create1(EPOLL_CLOEXEC);
    int rc = gates->epoll < 0 ? -errno : uv_poll_init(&daemon->loop, &gates->poll, gates->epoll);
    rc = rc ? rc : uv_poll_start(&gates->poll, UV_READABLE, on_readable);
    return rc ? error_set(error, -EIO, "cannot watch sockets: %s", uv_strerror(rc)) : 0;
}

int gates_add_listener(struct daemon *daemon, int fd)
{
    return add_gate(daemon, LISTENER, fd) ? 0 : -ENOMEM;
}

void gates_remove_listener(struct daemon *daemon, int fd)
{
    struct gate *gate;
    DL_SEARCH_SCALAR(daemon->gates->list, gate, fd, fd);
    if (gate)
        close(remove_gate(daemon, gate));
}

struct door {
    int fd;
    struct run *run;
    bool added;
};

static void add_door(struct daemon *daemon, void *argument)
{
    struct door *door = argument;
    setsockopt(door->fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    struct gate *gate = add_gate(daemon, DOOR, door->fd);
    if (gate)
        gate->run = run_retain(door->run);
    door->added = gate;
}

int gates_add_door(struct daemon *daemon, int fd, struct run *run)
{
    struct door door = {.fd = fd, .run = run};
    if (loop_call(daemon, add_door, &door))
        return door.added ? 0 : -ENOMEM;
    close(fd);
    return -ESHUTDOWN;
}

static void serve_all(struct daemon *daemon, void *unused)
{
    (void)unused;
    struct gate *gate;
    struct gate *next;
    DL_FOREACH_SAFE (daemon->gates->list, gate, next)
        serve(daemon, gate);
}

void gates_admit_waiting(struct daemon *daemon)
{
    loop_call(daemon, serve_all, NULL);
    hellos_await(daemon);
}

static void resume_listeners(struct daemon *daemon)
{
    struct gate *gate;
    DL_FOREACH (daemon->gates->list, gate) {
        if (gate->paused)
            set_paused(daemon, gate, false);
    }
}

static const struct service gates_service = {.start = start, .each_second = resume_listeners};
REGISTER(services, gates_service);

static void admit_last(struct daemon *daemon)
{
    serve_all(daemon, NULL);
    hellos_await(daemon);
}

/* Stops ahead of the sessions, so that a process that began before the stop is among them. */
static const struct service last_hellos_service = {25, .stop = admit_last};
REGISTER(services, last_hellos_service);
