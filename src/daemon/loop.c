/* The event loop, the services on it, and the ways in which other threads reach it. */
#include "common/clock.h"
#include "common/io.h"
#include "daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { STACK_SIZE = 8 << 20 };

struct call {
    void (*work)(struct daemon *daemon, void *argument);
    void *argument;
    uv_sem_t done;
    struct call *next;
};

struct loop_calls {
    uv_async_t wake;
    _Atomic(struct call *) waiting;
    uv_timer_t timer;
    uv_signal_t signals[2];
    _Atomic bool leaving;
};

/* In `waiting` once the loop has ended. A service that stops may wait for a caller's thread. */
static struct call no_more_calls;

static _Atomic bool has_lacked_thread;

/* The default follows the `ulimit -s` of whichever program needed a daemon first. */
static void set_stack_size_of_all_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

int thread_spawn(void *(*run)(void *argument), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* Whatever `ulimit -s` says: queries recurse as deep as the profile's stacks. */
    pthread_attr_setstacksize(&attributes, 8 << 20);
    pthread_t thread;
    int rc = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (rc)
        has_lacked_thread = true;
    return -rc;
}

bool thread_was_refused(void)
{
    return has_lacked_thread;
}

bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}

bool loop_call(struct daemon *daemon, void (*work)(struct daemon *daemon, void *argument),
               void *argument)
{
    struct call call = {work, argument, .next = atomic_load(&daemon->calls->waiting)};
    uv_sem_init(&call.done, 0);
    while (call.next != &no_more_calls &&
           !atomic_compare_exchange_weak(&daemon->calls->waiting, &call.next, &call))
        continue;
    bool is_taken = call.next != &no_more_calls;
    if (is_taken) {
        uv_async_send(&daemon->calls->wake);
        uv_sem_wait(&call.done);
    }
    uv_sem_destroy(&call.done);
    return is_taken;
}

void daemon_stop(struct daemon *daemon)
{
    atomic_store(&daemon->calls->leaving, true);
    uv_async_send(&daemon->calls->wake);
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
    run_calls(daemon, atomic_exchange(&daemon->calls->waiting, NULL));
    if (atomic_load(&daemon->calls->leaving))
        uv_stop(&daemon->loop);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    daemon_stop(handle->loop->data);
}

static void on_timer(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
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

static int watch(struct daemon *daemon, struct loop_calls *calls)
{
    static const int stop_signals[] = {SIGTERM, SIGINT};
    int rc = uv_loop_init(&daemon->loop);
    daemon->loop.data = daemon;
    rc = rc ? rc : uv_async_init(&daemon->loop, &calls->wake, on_wake);
    rc = rc ? rc : uv_timer_init(&daemon->loop, &calls->timer);
    rc = rc ? rc : uv_timer_start(&calls->timer, on_timer, 1000, 1000);
    for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
        rc = rc ? rc : uv_signal_init(&daemon->loop, &calls->signals[i]);
        rc = rc ? rc : uv_signal_start(&calls->signals[i], on_signal, stop_signals[i]);
    }
    return rc;
}

int loop_run(struct daemon *daemon, void (*ready)(struct daemon *daemon), struct error *error)
{
    set_stack_size_of_all_threads();
    fill_standard_streams();
    struct loop_calls *calls = daemon->calls = calloc(1, sizeof *calls);
    int rc = calls ? watch(daemon, calls) : UV_ENOMEM;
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
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
    }
    run_calls(daemon, atomic_exchange(&calls->waiting, &no_more_calls));
    while (started--) {
        if (services[started]->stop)
            services[started]->stop(daemon);
    }
    return rc;
}
