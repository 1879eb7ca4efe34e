#include "decode/mlpd/pipeline.h"

#include "common/workers.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { RING_SIZE = 8, PIECE_SIZE = 8 << 20 };
enum { STAGE_DECODE, STAGE_DELIVER, STAGES };

struct ring_entry {
    struct chunk chunk;
    size_t read_bytes;
    bool is_end; /* the last entry, which has no chunk */
};

struct pipeline {
    const struct input *input;
    const struct input_request *request;
    struct mlpd_consumer consumer;
    struct ring_entry ring[RING_SIZE];
    sem_t vacant, filled;

    /* The delivering stage holds this from its start to its end. */
    pthread_mutex_t delivering;
    size_t delivered;

    /* These belong to the decoding stage. */
    size_t queued, read_bytes;
    int status;
    struct error *error;
    struct mlpd_facts *facts;
};

/* With `delivering`. False at the end. */
static bool deliver_next(struct pipeline *pipeline)
{
    const struct input_request *request = pipeline->request;
    struct ring_entry *entry = &pipeline->ring[pipeline->delivered++ % RING_SIZE];
    TEMP_FAILURE_RETRY(sem_wait(&pipeline->filled));
    if (request->progress)
        request->progress(request->context, entry->read_bytes, pipeline->input->size);
    if (entry->is_end)
        return false;
    chunk_deliver(&entry->chunk, &pipeline->consumer);
    sem_post(&pipeline->vacant);
    return true;
}

static void await_vacancy(struct pipeline *pipeline)
{
    if (sem_trywait(&pipeline->vacant) == 0)
        return;
    /* No worker may be free for the other stage, so this one delivers until that has begun. */
    if (pthread_mutex_trylock(&pipeline->delivering) == 0) {
        deliver_next(pipeline);
        pthread_mutex_unlock(&pipeline->delivering);
    }
    TEMP_FAILURE_RETRY(sem_wait(&pipeline->vacant));
}

/* Leaves an empty chunk, which has the memory of an earlier one. NULL marks the end. */
static void enqueue(void *context, struct chunk *chunk)
{
    struct pipeline *pipeline = context;
    await_vacancy(pipeline);
    struct ring_entry *entry = &pipeline->ring[pipeline->queued++ % RING_SIZE];
    entry->read_bytes = pipeline->read_bytes;
    entry->is_end = !chunk;
    if (chunk) {
        struct chunk empty = entry->chunk;
        entry->chunk = *chunk;
        *chunk = empty;
    }
    sem_post(&pipeline->filled);
}

static void decode(struct pipeline *pipeline)
{
    const struct input *input = pipeline->input;
    struct mlpd *mlpd = mlpd_create(
        input->name, (struct chunk_sink){enqueue, pipeline, pipeline->consumer.take_calls != NULL});
    int rc = mlpd ? 0 : error_memory(pipeline->error);
    for (size_t size; rc == 0 && pipeline->read_bytes < input->size; pipeline->read_bytes += size) {
        size_t left = input->size - pipeline->read_bytes;
        size = MIN(left, PIECE_SIZE);
        rc = mlpd_feed(mlpd, input->data + pipeline->read_bytes, size, pipeline->error);
    }
    pipeline->status = rc < 0 ? rc : mlpd_finish(mlpd, pipeline->error);
    if (pipeline->status == 0)
        *pipeline->facts = *mlpd_facts(mlpd);
    enqueue(pipeline, NULL);
    mlpd_destroy(mlpd);
}

static void run_stage(void *context, size_t stage)
{
    struct pipeline *pipeline = context;
    if (stage == STAGE_DECODE) {
        decode(pipeline);
        return;
    }
    pthread_mutex_lock(&pipeline->delivering);
    while (deliver_next(pipeline))
        continue;
    pthread_mutex_unlock(&pipeline->delivering);
}

int pipeline_read(const struct input *input, const struct input_request *request,
                  struct mlpd_consumer consumer, struct error *error, struct mlpd_facts *facts)
{
    struct pipeline pipeline = {input,          request,
                                consumer,       .delivering = PTHREAD_MUTEX_INITIALIZER,
                                .error = error, .facts = facts};
    sem_init(&pipeline.vacant, 0, RING_SIZE);
    sem_init(&pipeline.filled, 0, 0);
    workers_each(request->workers, STAGES, run_stage, &pipeline);
    for (size_t i = 0; i < RING_SIZE; i++)
        chunk_deinit(&pipeline.ring[i].chunk);
    sem_destroy(&pipeline.vacant);
    sem_destroy(&pipeline.filled);
    return pipeline.status;
}
