#include "common/ring.h"

#include <pthread.h>

struct ring {
    struct ring_ends ends;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t produced, consumed;
    bool has_consumer, has_ended;
};

size_t ring_pass(struct ring *ring)
{
    size_t slots = ring->ends.slots;
    pthread_mutex_lock(&ring->lock);
    bool has_consumer = ring->has_consumer;
    ring->produced += has_consumer;
    /* A side that has had to wait is woken for several slots at a time. */
    if (ring->produced - ring->consumed >= slots / 4)
        pthread_cond_signal(&ring->changed);
    while (ring->produced - ring->consumed == slots)
        pthread_cond_wait(&ring->changed, &ring->lock);
    size_t slot = ring->produced % slots;
    pthread_mutex_unlock(&ring->lock);
    if (!has_consumer)
        ring->ends.consume(ring->ends.context, slot);
    return slot;
}

static void produce(struct ring *ring)
{
    ring->ends.produce(ring->ends.context, ring);
    pthread_mutex_lock(&ring->lock);
    ring->has_ended = true;
    pthread_cond_signal(&ring->changed);
    pthread_mutex_unlock(&ring->lock);
}

static void consume(struct ring *ring)
{
    size_t slots = ring->ends.slots;
    pthread_mutex_lock(&ring->lock);
    ring->has_consumer = true;
    while (!ring->has_ended || ring->consumed < ring->produced) {
        if (ring->consumed == ring->produced) {
            pthread_cond_wait(&ring->changed, &ring->lock);
            continue;
        }
        pthread_mutex_unlock(&ring->lock);
        ring->ends.consume(ring->ends.context, ring->consumed % slots);
        pthread_mutex_lock(&ring->lock);
        if (ring->produced - ++ring->consumed <= slots / 2)
            pthread_cond_signal(&ring->changed);
    }
    pthread_mutex_unlock(&ring->lock);
}

static void run_end(void *ring, size_t index)
{
    (index ? consume : produce)(ring);
}

void ring_run(struct workers *workers, struct ring_ends ends)
{
    struct ring ring = {ends, PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    workers_each(workers, 2, run_end, &ring);
}
