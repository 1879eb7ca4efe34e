/* The event loop, the services on it, and the ways in which other threads reach it. */
#include "common/io.h"
#include "daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { WATCHES_AT_A_TIME = 64, STACK_SIZE = 8 << 20 };

struct call {
    void (*work)(struct daemon *daemon, void *argument);
    void *argument;
    uv_sem_t done;
    struct call *next;
};

struct loop_state {
    uv_async_t wake;
    _Atomic(struct call *) waiting;
    /* Not a handle for each descriptor: libuv ends the process if it has no memory for one more. */
    int epoll;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_signal_t signals[2];
    _Atomic bool leaving;
};

/* In `waiting` once the loop has ended. A service that stops may wait for a caller's thread. */
static struct call no_more_calls;

/* The default follows the `ulimit -s` of whichever program needed a daemon first. */
static void set_stack_size_of_all_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

bool loop_watch(struct daemon *daemon, int operation, int fd, uint32_t events,
                struct fd_watch *watch)
{
    struct epoll_event event = {events, .data.ptr = watch};
    return epoll_ctl(daemon->loop_state->epoll, operation, fd, &event) == 0;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct daemon *daemon = poll->loop->data;
    struct epoll_event ready[WATCHES_AT_A_TIME];
    int count = epoll_wait(daemon->loop_state->epoll, ready, WATCHES_AT_A_TIME, 0);
    for (int i = 0; i < count; i++) {
        struct fd_watch *watch = ready[i].data.ptr;
        watch->ready(daemon, watch);
    }
}

void loop_turn(struct daemon *daemon)
{
    uv_run(&daemon->loop, UV_RUN_ONCE);
}

void loop_interrupt(struct daemon *daemon)
{
    uv_async_send(&daemon->loop_state->wake);
}

bool loop_call(struct daemon *daemon, void (*work)(struct daemon *daemon, void *argument),
               void *argument)
{
    struct call call = {work, argument, .next = atomic_load(&daemon->loop_state->waiting)};
    uv_sem_init(&call.done, 0);
    while (call.next != &no_more_calls &&
           !atomic_compare_exchange_weak(&daemon->loop_state->waiting, &call.next, &call))
        continue;
    bool is_taken = call.next != &no_more_calls;
    if (is_taken) {
        loop_interrupt(daemon);
        workers_begin_wait();
        uv_sem_wait(&call.done);
        workers_end_wait();
    }
    uv_sem_destroy(&call.done);
    return is_taken;
}

void daemon_stop(struct daemon *daemon)
{
    atomic_store(&daemon->loop_state->leaving, true);
    loop_interrupt(daemon);
}

static void run_calls(struct daemon *daemon, struct call *call)
{
    for (struct call *next; call; call = next) {
        next = call->next;
        call->work(daemon, call->argument);
        uv_sem_post(&call->done);
    }
}

static void on_wake(uv_async_t *wake)
{
    struct daemon *daemon = wake->loop->data;
    if (atomic_load(&daemon->loop_state->waiting) != &no_more_calls)
        run_calls(daemon, atomic_exchange(&daemon->loop_state->waiting, NULL));
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    daemon_stop(handle->loop->data);
}

static void on_timer(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
    if (atomic_load(&daemon->loop_state->leaving))
        return;
    for (const struct service *const *service = daemon->services; *service; service++) {
        if ((*service)->each_second)
            (*service)->each_second(daemon);
    }
}

/* libuv ends the process when it closes a descriptor of its own that is below 3. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    io_close(&fd);
}

static int watch(struct daemon *daemon, struct loop_state *state)
{
    static const int stop_signals[] = {SIGTERM, SIGINT};
    int rc = uv_loop_init(&daemon->loop);
    daemon->loop.data = daemon;
    rc = rc ? rc : uv_async_init(&daemon->loop, &state->wake, on_wake);
    if (rc == 0 && (state->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
        rc = -errno;
    rc = rc ? rc : uv_poll_init(&daemon->loop, &state->poll, state->epoll);
    rc = rc ? rc : uv_poll_start(&state->poll, UV_READABLE, on_readable);
    rc = rc ? rc : uv_timer_init(&daemon->loop, &state->timer);
    rc = rc ? rc : uv_timer_start(&state->timer, on_timer, 1000, 1000);
    for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
        rc = rc ? rc : uv_signal_init(&daemon->loop, &state->signals[i]);
        rc = rc ? rc : uv_signal_start(&state->signals[i], on_signal, stop_signals[i]);
    }
    return rc;
}

int loop_run(struct daemon *daemon, void (*ready)(struct daemon *daemon), struct error *error)
{
    set_stack_size_of_all_threads();
    fill_standard_streams();
    struct loop_state *state = daemon->loop_state = calloc(1, sizeof *state);
    int rc = state ? watch(daemon, state) : UV_ENOMEM;
    if (rc < 0)
        return error_set(error, -EIO, "cannot start the event loop: %s", uv_strerror(rc));

    const struct service *const *services = daemon->services;
    size_t started = 0;
    while (rc == 0 && services[started]) {
        rc = services[started]->start ? services[started]->start(daemon, error) : 0;
        started += rc == 0;
    }
    if (rc == 0) {
        ready(daemon);
        while (!atomic_load(&state->leaving))
            loop_turn(daemon);
    }
    run_calls(daemon, atomic_exchange(&state->waiting, &no_more_calls));
    while (started--) {
        if (services[started]->stop)
            services[started]->stop(daemon);
    }
    return rc;
}
