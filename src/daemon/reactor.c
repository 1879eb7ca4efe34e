#include "daemon/reactor.h"

#include "common/clock.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

/* How often it runs while the kernel has no memory to watch its descriptors. */
#define UNWATCHED_PERIOD_NS (10 * NS_PER_MS)
/* A task that takes longer, such as a large report, is left to the end of the process. */
#define STOP_PATIENCE_NS (2 * NS_PER_S)

enum { MAX_WAITING_THREADS = 2048 };

enum reactor_state { PARKED, QUEUED, ENDED };

struct source {
    struct fd_watch watch;
    struct reactor *reactor;
    int fd;                /* that the loop knows; -1 if none */
    _Atomic bool is_armed; /* the loop reports it once, and then clears this */
};

struct reactor {
    struct work work;
    struct daemon *daemon;
    reactor_function *run;
    void *context;
    struct source sources[REACTOR_MAX_FDS];
    bool is_running, is_ending; /* for its own runs alone */

    /* Under the lock of all reactors. */
    enum reactor_state state;
    bool is_woken; /* since its present run began */
    bool is_posted;
    uint64_t deadline_ns, timer_ns;
    struct reactor *next_posted;

    uv_timer_t timer; /* only the loop touches it */
};

struct reactors {
    pthread_mutex_t lock;
    struct reactor *posted; /* those whose timers the loop has to set or close */
    uv_async_t has_posts;
    bool is_stopped;
};

/* These four are called with the lock. */

static void enqueue(struct reactor *reactor)
{
    reactor->is_woken = true;
    if (reactor->state != PARKED || reactor->daemon->reactors->is_stopped)
        return;
    reactor->state = QUEUED;
    workers_submit(reactor->daemon->workers, &reactor->work);
}

static void post(struct reactor *reactor)
{
    struct reactors *reactors = reactor->daemon->reactors;
    if (reactor->is_posted)
        return;
    reactor->is_posted = true;
    LL_PREPEND2(reactors->posted, reactor, next_posted);
}

static void on_timer(uv_timer_t *timer);

/* On the loop's thread. One that is not parked posts its next deadline when it parks. */
static void set_timer(struct reactor *reactor)
{
    uint64_t now_ns = clock_now_ns();
    if (reactor->state != PARKED || reactor->deadline_ns == NO_DEADLINE)
        return;
    if (reactor->deadline_ns <= now_ns) {
        enqueue(reactor);
        return;
    }
    reactor->timer_ns = reactor->deadline_ns;
    uv_update_time(&reactor->daemon->loop);
    uv_timer_start(&reactor->timer, on_timer, (reactor->timer_ns - now_ns) / NS_PER_MS + 1, 0);
}

/* Returns whether the loop has to be told. A timer that is set too early just sets itself again. */
static bool park(struct reactor *reactor, uint64_t deadline_ns)
{
    reactor->state = PARKED;
    reactor->deadline_ns = deadline_ns;
    if (reactor->is_woken || !deadline_ns) {
        enqueue(reactor);
        return false;
    }
    if (deadline_ns < reactor->timer_ns)
        post(reactor);
    return reactor->is_posted;
}

static void on_timer(uv_timer_t *timer)
{
    struct reactor *reactor = CONTAINER_OF(timer, struct reactor, timer);
    pthread_mutex_lock(&reactor->daemon->reactors->lock);
    reactor->timer_ns = NO_DEADLINE;
    set_timer(reactor);
    pthread_mutex_unlock(&reactor->daemon->reactors->lock);
}

static void on_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct reactor, timer));
}

static void take_posts(struct daemon *daemon)
{
    struct reactors *reactors = daemon->reactors;
    pthread_mutex_lock(&reactors->lock);
    for (struct reactor *reactor; (reactor = reactors->posted);) {
        reactors->posted = reactor->next_posted;
        reactor->is_posted = false;
        if (!reactor->timer.loop)
            uv_timer_init(&daemon->loop, &reactor->timer);
        if (reactor->state == ENDED)
            uv_close((uv_handle_t *)&reactor->timer, on_closed);
        else
            set_timer(reactor);
    }
    pthread_mutex_unlock(&reactors->lock);
}

static void on_posts(uv_async_t *async)
{
    take_posts(async->loop->data);
}

void reactor_wake(struct reactor *reactor)
{
    struct reactors *reactors = reactor->daemon->reactors;
    pthread_mutex_lock(&reactors->lock);
    enqueue(reactor);
    pthread_mutex_unlock(&reactors->lock);
}

static void on_ready(struct daemon *daemon, struct fd_watch *watch)
{
    struct source *source = CONTAINER_OF(watch, struct source, watch);
    pthread_mutex_lock(&daemon->reactors->lock);
    source->is_armed = false;
    enqueue(source->reactor);
    pthread_mutex_unlock(&daemon->reactors->lock);
}

/* False if it cannot be watched. */
static bool arm(struct source *source, int fd)
{
    struct daemon *daemon = source->reactor->daemon;
    if (source->fd != fd && source->fd >= 0) {
        loop_watch(daemon, EPOLL_CTL_DEL, source->fd, 0, NULL);
        source->fd = -1;
    }
    if (fd < 0 || (atomic_exchange(&source->is_armed, true) && source->fd == fd))
        return true;
    int operation = source->fd < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    if (loop_watch(daemon, operation, fd, EPOLLIN | EPOLLONESHOT, &source->watch))
        source->fd = fd;
    return source->fd == fd;
}

/* The loop frees it within a second, at a point where no event can still name it. */
static void discard(struct reactor *reactor)
{
    struct reactors *reactors = reactor->daemon->reactors;
    pthread_mutex_lock(&reactors->lock);
    reactor->state = ENDED;
    post(reactor);
    pthread_mutex_unlock(&reactors->lock);
}

/*
 * A reactor that has more to do keeps its thread while no task waits. A new thread would start on
 * any core, with cold caches, and push the program's threads about.
 */
static bool goes_on(struct reactor *reactor, const struct interest *next, unsigned rank)
{
    struct reactors *reactors = reactor->daemon->reactors;
    if (reactor->is_ending || next->deadline_ns || reactor->work.rank != rank ||
        workers_have_queue(reactor->daemon->workers))
        return false;
    pthread_mutex_lock(&reactors->lock);
    bool is_stopped = reactors->is_stopped;
    pthread_mutex_unlock(&reactors->lock);
    return !is_stopped;
}

static void run_once(struct work *work)
{
    struct reactor *reactor = CONTAINER_OF(work, struct reactor, work);
    struct reactors *reactors = reactor->daemon->reactors;
    pthread_mutex_lock(&reactors->lock);
    reactor->is_woken = false;
    pthread_mutex_unlock(&reactors->lock);

    struct interest next;
    unsigned rank = work->rank;
    reactor->is_running = true;
    do {
        next = (struct interest){{-1, -1}, NO_DEADLINE};
        reactor->run(reactor->context, &next);
    } while (goes_on(reactor, &next, rank));
    reactor->is_running = false;
    if (reactor->is_ending) {
        discard(reactor);
        return;
    }
    for (size_t i = 0; next.deadline_ns && i < REACTOR_MAX_FDS; i++) {
        if (!arm(&reactor->sources[i], next.fds[i]))
            next.deadline_ns = MIN(next.deadline_ns, clock_now_ns() + UNWATCHED_PERIOD_NS);
    }
    pthread_mutex_lock(&reactors->lock);
    bool tells_loop = park(reactor, next.deadline_ns);
    pthread_mutex_unlock(&reactors->lock);
    if (tells_loop)
        uv_async_send(&reactors->has_posts);
}

struct reactor *reactor_create(struct daemon *daemon, enum rank rank, reactor_function *run,
                               void *context)
{
    struct reactor *reactor = malloc(sizeof *reactor);
    if (!reactor)
        return NULL;
    *reactor =
        (struct reactor){{run_once, .rank = rank}, daemon, run, context, .deadline_ns = NO_DEADLINE,
                         .timer_ns = NO_DEADLINE};
    for (size_t i = 0; i < REACTOR_MAX_FDS; i++)
        reactor->sources[i] = (struct source){{on_ready}, reactor, .fd = -1};
    return reactor;
}

void reactor_set_rank(struct reactor *reactor, enum rank rank)
{
    reactor->work.rank = rank;
}

void reactor_end(struct reactor *reactor)
{
    for (size_t i = 0; i < REACTOR_MAX_FDS; i++)
        arm(&reactor->sources[i], -1);
    reactor->is_ending = true;
    if (!reactor->is_running)
        discard(reactor);
}

static int start(struct daemon *daemon, struct error *error)
{
    unsigned size = daemon->options.workers;
    struct reactors *reactors = daemon->reactors = malloc(sizeof *reactors);
    if (!reactors || !(daemon->workers = workers_create(size, size + MAX_WAITING_THREADS)))
        return error_memory(error);
    *reactors = (struct reactors){.lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = uv_async_init(&daemon->loop, &reactors->has_posts, on_posts);
    errno = -(rc < 0 ? rc : workers_open(daemon->workers));
    return errno ? error_system(error, "cannot start a thread") : 0;
}

static void stop(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->reactors->lock);
    daemon->reactors->is_stopped = true;
    pthread_mutex_unlock(&daemon->reactors->lock);
    if (workers_drain(daemon->workers, clock_now_ns() + STOP_PATIENCE_NS))
        workers_destroy(daemon->workers);
}

const struct service reactors_service = {start, take_posts, stop};
