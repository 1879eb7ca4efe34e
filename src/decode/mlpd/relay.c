#include "decode/mlpd/relay.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { BERTHS = 8, PIECE_SIZE = 8 << 20 };

struct berth {
    struct parcel parcel;
    size_t read_bytes;
    bool is_end; /* it then has no parcel */
};

struct relay {
    const struct input *input;
    bool makes_steps;
    struct berth berths[BERTHS];
    sem_t vacant, loaded;

    /* These are the decoding thread's until it has ended. */
    size_t shipped, read_bytes;
    int status;
    struct error *error;
    struct mlpd_facts *facts;
};

/* Leaves an empty parcel, which has the memory of an earlier one. */
static void ship(void *context, struct parcel *parcel)
{
    struct relay *relay = context;
    TEMP_FAILURE_RETRY(sem_wait(&relay->vacant));
    struct berth *berth = &relay->berths[relay->shipped++ % BERTHS];
    berth->read_bytes = relay->read_bytes;
    berth->is_end = !parcel;
    if (parcel) {
        struct parcel empty = berth->parcel;
        berth->parcel = *parcel;
        *parcel = empty;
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
    sem_init(&relay.vacant, 0, BERTHS);
    sem_init(&relay.loaded, 0, 0);
    pthread_t decoder;
    if ((errno = pthread_create(&decoder, NULL, decode, &relay)))
        return error_system(error, "cannot start a thread to read %s", input->name);
    for (size_t next = 0;; next++) {
        struct berth *berth = &relay.berths[next % BERTHS];
        TEMP_FAILURE_RETRY(sem_wait(&relay.loaded));
        if (request->progress)
            request->progress(request->context, berth->read_bytes, input->size);
        if (berth->is_end)
            break;
        parcel_deliver(&berth->parcel, &recipient);
        sem_post(&relay.vacant);
    }
    pthread_join(decoder, NULL);
    for (size_t i = 0; i < BERTHS; i++)
        parcel_deinit(&relay.berths[i].parcel);
    sem_destroy(&relay.vacant);
    sem_destroy(&relay.loaded);
    return relay.status;
}
