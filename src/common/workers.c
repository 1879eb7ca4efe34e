#include "common/workers.h"

#include "common/macros.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

/* Whatever `ulimit -s` says: queries recurse as deep as the profile's stacks. */
enum { STACK_SIZE = 8 << 20 };

struct worker {
    struct workers *workers;
    pthread_t thread;
    pthread_cond_t wake;
    bool is_idle;
    unsigned waits;
    struct worker *next_idle, *next;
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
    struct loop *loops; /* that want help */
    size_t pending;     /* tasks in the queue, and helpers that are wanted */
    unsigned threads, idle_threads;
    unsigned busy;   /* threads that are neither idle nor in a wait */
    unsigned waking; /* of those, the ones that have yet to look for work */
    struct worker *all;
    struct worker *idle; /* the latest first, since its caches are warm */
    bool stopping;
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
                                    .drained = PTHREAD_COND_INITIALIZER};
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

/* The rest are called with the lock. These two let it go while they work. */
static void help(struct workers *workers, struct loop *loop)
{
    if (!--loop->wanted)
        DL_DELETE(workers->loops, loop);
    loop->helping++;
    pthread_mutex_unlock(&workers->lock);
    run_indexes(loop);
    pthread_mutex_lock(&workers->lock);
    if (!--loop->helping)
        pthread_cond_signal(&loop->done);
}

static void run_task(struct workers *workers, struct work *work)
{
    DL_DELETE(workers->queue, work);
    pthread_mutex_unlock(&workers->lock);
    work->run(work);
    pthread_mutex_lock(&workers->lock);
}

static void *serve(void *argument)
{
    struct worker *worker = current = argument;
    struct workers *workers = worker->workers;
    pthread_mutex_lock(&workers->lock);
    while (!worker->is_idle) {
        workers->waking--;
        while (workers->pending && workers->busy <= workers->size) {
            workers->pending--;
            /* Tasks first, since a loop gets on without help. */
            if (workers->queue)
                run_task(workers, workers->queue);
            else
                help(workers, workers->loops);
        }
        workers->busy--;
        worker->is_idle = true;
        LL_PREPEND2(workers->idle, worker, next_idle);
        if (++workers->idle_threads == workers->threads)
            pthread_cond_signal(&workers->drained);
        while (worker->is_idle && !workers->stopping)
            pthread_cond_wait(&worker->wake, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static bool start_thread(struct workers *workers)
{
    struct worker *worker = workers->threads < workers->max_threads ? malloc(sizeof *worker) : NULL;
    if (!worker)
        return false;
    *worker = (struct worker){workers, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int rc = pthread_create(&worker->thread, &attributes, serve, worker);
    pthread_attr_destroy(&attributes);
    if (rc) {
        free(worker);
        return false;
    }
    LL_PREPEND(workers->all, worker);
    workers->threads++;
    return true;
}

static void dispatch(struct workers *workers)
{
    while (workers->waking < workers->pending && workers->busy < workers->size) {
        struct worker *worker = workers->idle;
        if (worker) {
            workers->idle = worker->next_idle;
            workers->idle_threads--;
            worker->is_idle = false;
            pthread_cond_signal(&worker->wake);
        } else if (!start_thread(workers)) {
            return;
        }
        workers->waking++;
        workers->busy++;
    }
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    while (workers->idle_threads < workers->threads)
        pthread_cond_wait(&workers->drained, &workers->lock);
    workers->stopping = true;
    for (struct worker *worker = workers->all; worker; worker = worker->next)
        pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&workers->lock);
    for (struct worker *worker; (worker = workers->all);) {
        workers->all = worker->next;
        pthread_join(worker->thread, NULL);
        free(worker);
    }
    free(workers);
}

void workers_submit(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    DL_APPEND(workers->queue, work);
    workers->pending++;
    dispatch(workers);
    pthread_mutex_unlock(&workers->lock);
}

void workers_begin_wait(void)
{
    if (!current || current->waits++)
        return;
    pthread_mutex_lock(&current->workers->lock);
    current->workers->busy--;
    dispatch(current->workers);
    pthread_mutex_unlock(&current->workers->lock);
}

/* Does not wait for a place: the pool is over its size until the next task ends. */
void workers_end_wait(void)
{
    if (!current || --current->waits)
        return;
    pthread_mutex_lock(&current->workers->lock);
    current->workers->busy++;
    pthread_mutex_unlock(&current->workers->lock);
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
    workers->pending += loop.wanted;
    DL_APPEND(workers->loops, &loop);
    dispatch(workers);
    pthread_mutex_unlock(&workers->lock);

    run_indexes(&loop);

    pthread_mutex_lock(&workers->lock);
    if (loop.wanted)
        DL_DELETE(workers->loops, &loop);
    workers->pending -= loop.wanted;
    while (loop.helping)
        pthread_cond_wait(&loop.done, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}
