#include "daemon/serial.h"

#include <utlist.h>

/* Keeps its thread: at the back of the pool's queue, it would fall behind those who wait for it. */
static void run_all(struct work *work)
{
    struct serial_queue *queue = CONTAINER_OF(work, struct serial_queue, work);
    pthread_mutex_lock(&queue->lock);
    for (struct work *job; (job = queue->jobs);) {
        DL_DELETE(queue->jobs, job);
        pthread_mutex_unlock(&queue->lock);
        job->run(job);
        pthread_mutex_lock(&queue->lock);
        queue->done++;
        pthread_cond_broadcast(&queue->progress);
    }
    pthread_mutex_unlock(&queue->lock);
}

void serial_init(struct serial_queue *queue, struct workers *workers)
{
    *queue = (struct serial_queue){{run_all, .rank = RANK_JOB},
                                   workers,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .progress = PTHREAD_COND_INITIALIZER};
}

void serial_submit(struct serial_queue *queue, struct work *job)
{
    pthread_mutex_lock(&queue->lock);
    DL_APPEND(queue->jobs, job);
    if (queue->given++ == queue->done)
        workers_submit(queue->workers, &queue->work);
    pthread_mutex_unlock(&queue->lock);
}

bool serial_await(struct serial_queue *queue, uint64_t deadline_ns)
{
    pthread_mutex_lock(&queue->lock);
    uint64_t wanted = queue->given;
    while (queue->done < wanted && workers_await(&queue->progress, &queue->lock, deadline_ns))
        continue;
    bool is_done = queue->done >= wanted;
    pthread_mutex_unlock(&queue->lock);
    return is_done;
}
