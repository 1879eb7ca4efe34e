#include "daemon/sources/hellos.h"

#include "daemon/sources/collector.h"

#include <stdlib.h>
#include <utlist.h>

struct hellos {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct hello *waiting;
    uint64_t given, admitted;
};

static void admit(struct daemon *daemon, struct hello *hello)
{
    collector_admit(daemon, hello->run, hello->message, hello->size, &hello->extras);
}

void hellos_admit(struct daemon *daemon, struct hello *hello)
{
    struct hellos *hellos = daemon->hellos;
    struct hello *copy = hellos ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        admit(daemon, hello);
        return;
    }
    *copy = *hello;
    run_retain(copy->run);
    hello->extras.fd_count = 0;
    pthread_mutex_lock(&hellos->lock);
    DL_APPEND(hellos->waiting, copy);
    hellos->given++;
    pthread_cond_broadcast(&hellos->changed);
    pthread_mutex_unlock(&hellos->lock);
}

void hellos_await(struct daemon *daemon)
{
    struct hellos *hellos = daemon->hellos;
    if (!hellos)
        return;
    pthread_mutex_lock(&hellos->lock);
    for (uint64_t wanted = hellos->given; hellos->admitted < wanted;)
        pthread_cond_wait(&hellos->changed, &hellos->lock);
    pthread_mutex_unlock(&hellos->lock);
}

static _Noreturn void *work(void *argument)
{
    struct daemon *daemon = argument;
    struct hellos *hellos = daemon->hellos;
    pthread_mutex_lock(&hellos->lock);
    for (;;) {
        while (!hellos->waiting)
            pthread_cond_wait(&hellos->changed, &hellos->lock);
        struct hello *hello = hellos->waiting;
        DL_DELETE(hellos->waiting, hello);
        pthread_mutex_unlock(&hellos->lock);
        admit(daemon, hello);
        io_extras_close(&hello->extras);
        run_release(hello->run);
        free(hello);
        pthread_mutex_lock(&hellos->lock);
        hellos->admitted++;
        pthread_cond_broadcast(&hellos->changed);
    }
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!daemon->options.upstream.size)
        return 0;
    if (!(daemon->hellos = malloc(sizeof *daemon->hellos)))
        return error_memory(error);
    *daemon->hellos =
        (struct hellos){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    errno = -thread_spawn(work, daemon);
    return errno ? error_system(error, "cannot start a thread") : 0;
}

const struct service hellos_service = {.start = start};
