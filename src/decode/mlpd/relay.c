#include "decode/mlpd/relay.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { RING_SIZE = 8, PIECE_SIZE = 8 << 20 };

struct ring_entry {
    struct chunk chunk;
    size_t read_bytes;
    bool is_end; /* it then has no chunk */
};

struct relay {
    const struct input *input;
    bool makes_steps;
    struct ring_entry ring[RING_SIZE];
    sem_t vacant, loaded;

    /* These are the decoding thread's until it has ended. */
    size_t shipped, read_bytes;
    int status;
    struct error *error;
    struct mlpd_facts *facts;
};

/* Leaves an empty chunk, which has the memory of an earlier one. */
static void ship(void *context, struct chunk *chunk)
{
    struct relay *relay = context;
    TEMP_FAILURE_RETRY(sem_wait(&relay->vacant));
    struct ring_entry *entry = &relay->ring[relay->shipped++ % RING_SIZE];
    entry->read_bytes = relay->read_bytes;
    entry->is_end = !chunk;
    if (chunk) {
        struct chunk empty = entry->chunk;
        entry->chunk = *chunk;
        *chunk = empty;
    }
    sem_post(&relay->loaded);
}

static void *decode(void *argument)
{
    struct relay *relay = argument;
    const struct input *input = relay->input;
    struct mlpd *mlpd = mlpd_create(input->name, (struct shipper){ship, relay, relay->makes_steps});
    int rc = mlpd ? 0 : error_memory(relay->error);
    for (size_t size; rc == 0 && relay->read_bytes < input->size; relay->read_bytes += size) {
        size_t left = input->size - relay->read_bytes;
        size = MIN(left, PIECE_SIZE);
        rc = mlpd_feed(mlpd, input->data + relay->read_bytes, size, relay->error);
    }
    relay->status = rc < 0 ? rc : mlpd_finish(mlpd, relay->error);
    if (relay->status == 0)
        *relay->facts = *mlpd_facts(mlpd);
    ship(relay, NULL);
    mlpd_destroy(mlpd);
    return NULL;
}

int relay_read(const struct input *input, const struct input_request *request,
               struct recipient recipient, struct error *error, struct mlpd_facts *facts)
{
    struct relay relay = {input, recipient.take_calls != NULL, .error = error, .facts = facts};
    sem_init(&relay.vacant, 0, RING_SIZE);
    sem_init(&relay.loaded, 0, 0);
    pthread_t decoder;
    if ((errno = pthread_create(&decoder, NULL, decode, &relay)))
        return error_system(error, "cannot start a thread to read %s", input->name);
    for (size_t next = 0;; next++) {
        struct ring_entry *entry = &relay.ring[next % RING_SIZE];
        TEMP_FAILURE_RETRY(sem_wait(&relay.loaded));
        if (request->progress)
            request->progress(request->context, entry->read_bytes, input->size);
        if (entry->is_end)
            break;
        chunk_deliver(&entry->chunk, &recipient);
        sem_post(&relay.vacant);
    }
    pthread_join(decoder, NULL);
    for (size_t i = 0; i < RING_SIZE; i++)
        chunk_deinit(&relay.ring[i].chunk);
    sem_destroy(&relay.vacant);
    sem_destroy(&relay.loaded);
    return relay.status;
}
