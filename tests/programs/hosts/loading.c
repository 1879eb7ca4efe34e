/* Scenarios about the loader. The argument is a folder with copies of library.c. */
#include "common/sample_signal.h"
#include "host.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

extern void *early_block;

static void *open_copy(const char *folder, int number, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/copy%d.so", folder, number);
    void *library = dlopen(path, RTLD_NOW | flags);
    CHECK(library);
    return library;
}

#define CALL(library, type, name) ((type)dlsym(library, name))
typedef void *allocating(size_t);
typedef void freeing(void *);
typedef void *opening(const char *);

static void *ask_attributes(void *unused)
{
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_destroy(&attributes);
    marked(1000);
    return unused;
}

SCENARIO(early_allocation)
{
    free(keep(realloc(early_block, 5000)));
    pthread_join(start_thread(ask_attributes, NULL), NULL);
}

static sem_t loaded;

static void *sleep_then_allocate(void *library)
{
    marked(500);
    sem_wait(&loaded);
    marked(500);
    free(CALL(*(void **)library, allocating *, "library_malloc")(10));
    return NULL;
}

SCENARIO(many_libraries_with_tls)
{
    void *library = NULL;
    sem_init(&loaded, 0, 0);
    pthread_t sleeper = start_thread(sleep_then_allocate, &library);
    for (int i = 0; i < 64; i++)
        free(CALL(library = open_copy(arguments[0], i, 0), allocating *, "library_malloc")(10));
    sem_post(&loaded);
    pthread_join(sleeper, NULL);
}

static int allocate_in_callback(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    marked(1);
    return 1;
}

static void *load_and_unload(void *folder)
{
    for (int i = 0; i < 200; i++) {
        void *library = open_copy(folder, i % 8, 0);
        free(CALL(library, allocating *, "library_malloc")(10));
        dlclose(library);
    }
    pthread_exit(NULL); /* unwinds, as a throw does */
}

SCENARIO(loader_locks)
{
    start_busy_threads(1);
    pthread_t loaders[] = {start_thread(load_and_unload, arguments[0]),
                           start_thread(load_and_unload, arguments[0])};
    for (int i = 0; i < 1000; i++) {
        dl_iterate_phdr(allocate_in_callback, NULL);
        sched_yield();
    }
    pthread_join(loaders[0], NULL);
    pthread_join(loaders[1], NULL);
    stop_busy_threads();
}

/* The agent takes these signals for its own. Without an agent, glibc's handler ignores them. */
static void *load_while_sampled(void *folder)
{
    struct sigevent event = {.sigev_value.sival_int = SAMPLING_COOKIE,
                             .sigev_signo = SAMPLING_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = gettid()};
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (long i = 0; i < 1500; i++) {
        struct itimerspec soon = {.it_value.tv_nsec = 1 + i * 7919 % 200000};
        CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
        void *library = open_copy(folder, 0, 0);
        free(CALL(library, allocating *, "library_malloc")(10));
        dlclose(library);
    }
    timer_delete(timer);
    return NULL;
}

/* Each unload makes the agent drop its tables, so samples land in all of its slow paths. */
SCENARIO(samples_at_any_instruction)
{
    pthread_join(start_thread(load_while_sampled, arguments[0]), NULL);
    marked(1000);
}

SCENARIO(runpath_of_the_caller)
{
    CHECK(CALL(open_copy(arguments[0], 0, 0), opening *, "library_open")("inner.so"));
    marked(1000);
}

SCENARIO(deep_binding)
{
    void *library = open_copy(arguments[0], 0, RTLD_DEEPBIND);
    for (int i = 0; i < 100; i++) {
        free(CALL(library, allocating *, "library_malloc")(300));
        CALL(library, freeing *, "library_free")(malloc(300));
    }
    marked(1000);
}
