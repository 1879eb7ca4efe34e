#include "common/workers.h"

#include "common/clock.h"
#include "common/macros.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#define SLICE_NS (10 * NS_PER_MS)
#define RETIRE_AFTER_NS NS_PER_S
#define STARVED_AFTER_NS NS_PER_S

/* Whatever `ulimit -s` says: queries recurse as deep as the profile's stacks. */
enum { STACK_SIZE = 8 << 20, SUPERVISOR_STACK_SIZE = 256 << 10 };

enum worker_state { IDLE, BUSY, LEAVING };

struct worker {
    struct workers *workers;
    pthread_t thread;
    pthread_cond_t wake;
    enum worker_state state;
    struct work *work; /* NULL if it is to help with a loop */
    bool has_place;
    uint64_t since_ns; /* when it took its place, or became idle */
    unsigned waits;
    struct worker *prev, *next; /* among those that are idle, or those that have a place */
};

/* One call of workers_each. */
struct loop {
    void (*run)(void *context, size_t index);
    void *context;
    size_t count;
    _Atomic size_t next_index;
    size_t wanted, helping; /* threads */
    pthread_cond_t done;
    struct loop *prev, *next;
};

struct workers {
    unsigned size, max_threads;
    pthread_mutex_t lock;
    pthread_cond_t drained;
    struct work *queue;
    struct loop *loops;
    unsigned threads, idle_threads, taken_places;
    struct worker *idle;   /* the latest first, since its caches are warm */
    struct worker *placed; /* the earliest first */
    bool was_refused;
    uint64_t starved_since_ns; /* the first task in the queue has lacked threads since; or 0 */

    /* The supervisor takes their places from long tasks, and ends the threads that are spare. */
    pthread_t supervisor;
    pthread_cond_t alert;
    bool is_open, is_stopping;
    bool is_watched, was_crowded; /* it looks at each slice while tasks have had to queue */
};

static _Thread_local struct worker *current;

unsigned workers_default_size(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                               : WORKERS_MAX_SIZE;
}

struct workers *workers_create(unsigned size, unsigned max_threads)
{
    struct workers *workers = malloc(sizeof *workers);
    if (workers)
        *workers = (struct workers){size, max_threads, .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .drained = PTHREAD_COND_INITIALIZER,
                                    .alert = PTHREAD_COND_INITIALIZER};
    return workers;
}

unsigned workers_size(const struct workers *workers)
{
    return workers ? workers->size : 1;
}

static void run_indexes(struct loop *loop)
{
    for (size_t index; (index = atomic_fetch_add(&loop->next_index, 1)) < loop->count;)
        loop->run(loop->context, index);
}

static bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    if (deadline_ns == UINT64_MAX)
        return pthread_cond_wait(condition, lock) == 0;
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static int create_thread(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    int rc = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -rc;
}

/* The static functions from here on, except the threads' own, are called with the lock. */

static void take_place(struct workers *workers, struct worker *worker)
{
    worker->has_place = true;
    worker->since_ns = clock_now_ns();
    DL_APPEND(workers->placed, worker);
    workers->taken_places++;
}

static void leave_place(struct workers *workers, struct worker *worker)
{
    if (!worker->has_place)
        return;
    worker->has_place = false;
    DL_DELETE(workers->placed, worker);
    workers->taken_places--;
}

static void make_idle(struct workers *workers, struct worker *worker)
{
    worker->state = IDLE;
    worker->since_ns = clock_now_ns();
    DL_PREPEND(workers->idle, worker);
    workers->idle_threads++;
}

static void take_idle(struct workers *workers, struct worker *worker, enum worker_state state)
{
    DL_DELETE(workers->idle, worker);
    workers->idle_threads--;
    worker->state = state;
    pthread_cond_signal(&worker->wake);
}

static void assign(struct workers *workers, struct work *work)
{
    struct worker *worker = workers->idle;
    take_idle(workers, worker, BUSY);
    worker->work = work;
    take_place(workers, worker);
}

static unsigned kept_threads(const struct workers *workers)
{
    return workers->size + WORKERS_MAX_RANK + 1;
}

static void *serve(void *argument);

/* Starts threads until so many are idle. */
static bool have_idle(struct workers *workers, unsigned count)
{
    while (workers->idle_threads < count && workers->threads < workers->max_threads) {
        struct worker *worker = malloc(sizeof *worker);
        if (worker)
            *worker = (struct worker){workers, .wake = PTHREAD_COND_INITIALIZER};
        if (!worker || create_thread(&worker->thread, STACK_SIZE, serve, worker) < 0) {
            free(worker);
            workers->was_refused = true;
            break;
        }
        make_idle(workers, worker);
        if (++workers->threads == kept_threads(workers) + 1)
            pthread_cond_signal(&workers->alert);
    }
    return workers->idle_threads >= count;
}

static bool assign_task(struct workers *workers)
{
    struct work *work = workers->queue;
    if (work && !have_idle(workers, work->rank + 1)) {
        if (!workers->starved_since_ns)
            workers->starved_since_ns = clock_now_ns();
        while (work && work->rank >= workers->idle_threads)
            work = work->next;
    } else {
        workers->starved_since_ns = 0;
    }
    if (work) {
        DL_DELETE(workers->queue, work);
        assign(workers, work);
    }
    return work;
}

static bool assign_helper(struct workers *workers)
{
    struct loop *loop = workers->loops;
    while (loop && !loop->wanted)
        loop = loop->next;
    if (!loop || !have_idle(workers, 1))
        return false;
    loop->wanted--;
    assign(workers, NULL);
    return true;
}

static void dispatch(struct workers *workers)
{
    /* Tasks first, since a loop gets on without help. */
    while (workers->taken_places < workers->size &&
           (assign_task(workers) || assign_helper(workers)))
        continue;
    workers->was_crowded |= workers->queue != NULL;
    if (workers->queue && !workers->is_watched)
        pthread_cond_signal(&workers->alert);
}

/* The loop that it was woken for may be over: its caller does not wait for a thread to wake. */
static void help(struct workers *workers)
{
    struct loop *loop = workers->loops;
    while (loop && atomic_load(&loop->next_index) >= loop->count)
        loop = loop->next;
    if (!loop)
        return;
    loop->helping++;
    pthread_mutex_unlock(&workers->lock);
    run_indexes(loop);
    pthread_mutex_lock(&workers->lock);
    if (!--loop->helping)
        pthread_cond_signal(&loop->done);
}

static bool is_drained(const struct workers *workers)
{
    return !workers->queue && workers->idle_threads == workers->threads;
}

static void *serve(void *argument)
{
    struct worker *worker = current = argument;
    struct workers *workers = worker->workers;
    pthread_mutex_lock(&workers->lock);
    while (worker->state != LEAVING) {
        struct work *work = worker->work;
        if (worker->state == IDLE) {
            pthread_cond_wait(&worker->wake, &workers->lock);
            continue;
        }
        if (work) {
            pthread_mutex_unlock(&workers->lock);
            work->run(work);
            pthread_mutex_lock(&workers->lock);
        } else {
            help(workers);
        }
        leave_place(workers, worker);
        make_idle(workers, worker);
        dispatch(workers);
        if (is_drained(workers))
            pthread_cond_broadcast(&workers->drained);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* Ends the thread that has been idle for longest. Lets the lock go meanwhile. */
static void retire(struct workers *workers)
{
    struct worker *worker = workers->idle->prev;
    take_idle(workers, worker, LEAVING);
    workers->threads--;
    pthread_mutex_unlock(&workers->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
    pthread_mutex_lock(&workers->lock);
}

static void *supervise(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->is_stopping) {
        uint64_t now_ns = clock_now_ns();
        while (workers->queue && workers->placed && workers->placed->since_ns + SLICE_NS <= now_ns)
            leave_place(workers, workers->placed);
        dispatch(workers);
        bool has_spare = workers->threads > kept_threads(workers);
        if (has_spare && workers->idle_threads > WORKERS_MAX_RANK + 1 &&
            workers->idle->prev->since_ns + RETIRE_AFTER_NS <= now_ns) {
            retire(workers);
            continue;
        }
        workers->is_watched = workers->was_crowded;
        workers->was_crowded = false;
        wait_until(&workers->alert, &workers->lock,
                   workers->is_watched ? now_ns + SLICE_NS / 2
                   : has_spare         ? now_ns + RETIRE_AFTER_NS
                                       : UINT64_MAX);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

int workers_open(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    int rc = have_idle(workers, WORKERS_MAX_RANK + 1)
                 ? create_thread(&workers->supervisor, SUPERVISOR_STACK_SIZE, supervise, workers)
                 : -EAGAIN;
    workers->is_open = rc == 0;
    pthread_mutex_unlock(&workers->lock);
    return rc;
}

bool workers_drain(struct workers *workers, uint64_t deadline_ns)
{
    pthread_mutex_lock(&workers->lock);
    while (!is_drained(workers) && wait_until(&workers->drained, &workers->lock, deadline_ns))
        continue;
    bool drained = is_drained(workers);
    pthread_mutex_unlock(&workers->lock);
    return drained;
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    workers_drain(workers, UINT64_MAX);
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_signal(&workers->alert);
    while (workers->idle)
        retire(workers);
    pthread_mutex_unlock(&workers->lock);
    if (workers->is_open)
        pthread_join(workers->supervisor, NULL);
    free(workers);
}

void workers_submit(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    DL_APPEND(workers->queue, work);
    dispatch(workers);
    pthread_mutex_unlock(&workers->lock);
}

bool workers_start(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    bool can = have_idle(workers, work->rank + 1);
    if (can)
        assign(workers, work);
    pthread_mutex_unlock(&workers->lock);
    return can;
}

bool workers_have_queue(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool has_queue = workers->queue;
    pthread_mutex_unlock(&workers->lock);
    return has_queue;
}

bool workers_were_refused(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool was_refused = workers->was_refused;
    pthread_mutex_unlock(&workers->lock);
    return was_refused;
}

bool workers_are_starved(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    uint64_t since_ns = workers->starved_since_ns;
    pthread_mutex_unlock(&workers->lock);
    return since_ns && clock_now_ns() - since_ns >= STARVED_AFTER_NS;
}

void workers_begin_wait(void)
{
    if (!current || current->waits++)
        return;
    pthread_mutex_lock(&current->workers->lock);
    leave_place(current->workers, current);
    dispatch(current->workers);
    pthread_mutex_unlock(&current->workers->lock);
}

/* Does not wait for a place: the pool is over its size until the next task ends. */
void workers_end_wait(void)
{
    if (!current || --current->waits)
        return;
    pthread_mutex_lock(&current->workers->lock);
    take_place(current->workers, current);
    pthread_mutex_unlock(&current->workers->lock);
}

void workers_lock(pthread_mutex_t *lock)
{
    if (pthread_mutex_trylock(lock) == 0)
        return;
    workers_begin_wait();
    pthread_mutex_lock(lock);
    workers_end_wait();
}

bool workers_await(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    workers_begin_wait();
    bool in_time = wait_until(condition, lock, deadline_ns);
    workers_end_wait();
    return in_time;
}

void workers_each(struct workers *workers, size_t count, void (*run)(void *context, size_t index),
                  void *context)
{
    struct loop loop = {run, context, count, .done = PTHREAD_COND_INITIALIZER};
    if (workers_size(workers) == 1 || count <= 1) {
        run_indexes(&loop);
        return;
    }
    pthread_mutex_lock(&workers->lock);
    loop.wanted = MIN(count, workers->size) - 1;
    DL_APPEND(workers->loops, &loop);
    dispatch(workers);
    pthread_mutex_unlock(&workers->lock);

    run_indexes(&loop);

    pthread_mutex_lock(&workers->lock);
    DL_DELETE(workers->loops, &loop);
    while (loop.helping)
        pthread_cond_wait(&loop.done, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}
