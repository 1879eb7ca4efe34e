#include "host.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pthread_t busy_threads[16];
static size_t busy_count;
static atomic_bool stopping;

SITE void marked(size_t count)
{
    while (count--)
        free(keep(malloc(100)));
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static void *stay_busy(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (size_t size = 1; !atomic_load(&stopping); size = size % 5000 + 37) {
        void *block = keep(malloc(size));
        pthread_mutex_lock(&lock);
        free(block);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void start_busy_threads(size_t count)
{
    while (busy_count < count)
        busy_threads[busy_count++] = start_thread(stay_busy, NULL);
}

void stop_busy_threads(void)
{
    atomic_store(&stopping, 1);
    while (busy_count)
        pthread_join(busy_threads[--busy_count], NULL);
}

int wait_for_child(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

/* With HOST_WAITS set, it first waits for a line, so that a profiler can attach. */
int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    char line;
    if (getenv("HOST_WAITS")) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        CHECK(puts("ready") >= 0 && read(STDIN_FILENO, &line, 1) == 1);
    }
    REGISTRY_EACH (scenarios, scenario) {
        if (argc > 1 && strcmp(scenario->name, argv[1]) == 0) {
            scenario->run(argv + 2);
            puts("done");
            return 0;
        }
    }
    return 98;
}
