#include "daemon/sources/hellos.h"

#include "daemon/serial.h"
#include "daemon/sources/collector.h"

#include <stdlib.h>

struct hellos {
    struct serial_queue queue;
};

struct job {
    struct work work;
    struct daemon *daemon;
    struct hello hello;
};

static void admit(struct daemon *daemon, struct hello *hello)
{
    collector_admit(daemon, hello->run, hello->message, hello->size, &hello->extras);
}

static void run_job(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    admit(job->daemon, &job->hello);
    io_extras_close(&job->hello.extras);
    run_release(job->hello.run);
    free(job);
}

void hellos_admit(struct daemon *daemon, struct hello *hello)
{
    struct job *job = daemon->hellos ? malloc(sizeof *job) : NULL;
    if (!job) {
        admit(daemon, hello);
        return;
    }
    *job = (struct job){{.run = run_job}, daemon, *hello};
    run_retain(hello->run);
    hello->extras.fd_count = 0;
    serial_submit(&daemon->hellos->queue, &job->work);
}

void hellos_await(struct daemon *daemon)
{
    if (daemon->hellos)
        serial_await(&daemon->hellos->queue, NO_DEADLINE);
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!daemon->options.upstream.size)
        return 0;
    if (!(daemon->hellos = malloc(sizeof *daemon->hellos)))
        return error_memory(error);
    serial_init(&daemon->hellos->queue, daemon->workers);
    return 0;
}

const struct service hellos_service = {.start = start};
