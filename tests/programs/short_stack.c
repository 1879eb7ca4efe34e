/*
 * Usage: PLACE ACTION [LIBRARY]. Does the action for the first time on a short stack, and prints
 * how many bytes of that it has used, a thread's own storage included. With PLACE "wait:...", it
 * first waits for a line.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { SIZE = 24 * 1024, PAINT = 0xa5, MANY = 400000 };

#define ACTION(name) static __attribute__((noinline)) void name##_(void)

static void *volatile kept;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *library;
static void *(*plugin_malloc)(size_t size);
static char *no_variables[] = {NULL}, *arguments[] = {"/bin/true", NULL};
static unsigned char *stack;

ACTION(allocate)
{
    free(kept = realloc(malloc(10), 100));
    kept = calloc(1, 4321);
}

static __attribute__((noinline)) void branch(unsigned path, int depth)
{
    if (!depth)
        free(kept = malloc(10));
    else if (path & 1)
        branch(path / 2, depth - 1), kept = NULL;
    else
        branch(path / 2, depth - 1), kept = &lock;
}

/* Enough to grow every table, and to fill the lane and the socket. */
ACTION(flood)
{
    for (unsigned i = 0; i < MANY; i++)
        branch(i, 13);
}

ACTION(spin)
{
    stack_t present;
    if (sigaltstack(NULL, &present) || !(present.ss_flags & SS_DISABLE))
        abort();
    for (struct timespec used = {0}; used.tv_nsec < 100000000;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

ACTION(new_module)
{
    kept = plugin_malloc(10);
}

ACTION(load)
{
    dlclose(dlopen(library, RTLD_NOW));
}

/* Another thread has the lock, and lets go once this one waits. */
ACTION(contend)
{
    if (pthread_mutex_trylock(&lock) == 0)
        abort();
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    sem_t empty;
    sem_init(&empty, 0, 0);
    sem_timedwait(&empty, &(struct timespec){0});
}

ACTION(map)
{
    munmap(mremap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096, 8192,
                  MREMAP_MAYMOVE),
           8192);
}

static void *nothing(void *unused)
{
    return unused;
}

ACTION(create)
{
    pthread_t thread;
    pthread_setname_np(pthread_self(), "short");
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
}

ACTION(exec)
{
    execve(arguments[0], arguments, no_variables);
}

ACTION(exec_by_descriptor)
{
    fexecve(open(arguments[0], O_RDONLY), arguments, environ);
}

ACTION(spawn)
{
    posix_spawn(&(pid_t){0}, arguments[0], NULL, NULL, arguments, no_variables);
    wait(NULL);
}

ACTION(shell)
{
    environ = no_variables;
    if (system("true"))
        abort();
}

ACTION(leave)
{
    exit(0);
}

ACTION(leave_holding)
{
    void *volatile held = malloc(777);
    kept = malloc(4321);
    kept = NULL;
    exit(!held);
}

ACTION(leave_at_once)
{
    _exit(0);
}

static void report(void)
{
    size_t unused = 0;
    while (stack[unused] == PAINT)
        unused++;
    printf("%zu\n", SIZE - unused);
    fflush(stdout);
}

static unsigned char *volatile seen_by_child;

/* The child's stack is a copy, so it keeps that for the parent to measure. */
ACTION(fork)
{
    if (fork() == 0) {
        free(kept = malloc(10));
        memcpy(seen_by_child, stack, SIZE);
        _exit(0);
    }
    wait(NULL);
}

#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name##_                                                                             \
    }

static const struct {
    const char *name;
    void (*run)(void);
} actions[] = {ROW(allocate), ROW(flood), ROW(spin),   ROW(new_module),    ROW(load),
               ROW(contend),  ROW(map),   ROW(create), ROW(exec),          ROW(exec_by_descriptor),
               ROW(spawn),    ROW(shell), ROW(leave),  ROW(leave_holding), ROW(leave_at_once),
               ROW(fork)};

static void (*action)(void);

static void *in_thread(void *unused)
{
    action();
    return unused;
}

static void in_handler(int number)
{
    (void)number;
    action();
}

static void *hold(void *taken)
{
    pthread_mutex_lock(&lock);
    sem_post(taken);
    while (__atomic_load_n(&lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void run_in(const char *place)
{
    if (strstr(place, "thread")) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, SIZE);
        if (pthread_create(&thread, &attributes, in_thread, NULL))
            abort();
        pthread_join(thread, NULL);
    } else if (strstr(place, "fiber")) {
        static ucontext_t caller, fiber;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){stack, 0, SIZE};
        fiber.uc_link = &caller;
        makecontext(&fiber, action, 0);
        swapcontext(&caller, &fiber);
    } else {
        sigaltstack(&(stack_t){stack, 0, SIZE}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
    }
}

int main(int count, char **words)
{
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++)
        action = strcmp(actions[i].name, words[2]) == 0 ? actions[i].run : action;
    library = count > 3 ? words[3] : NULL;
    /* Shared, so that it can be measured once a process has ended on it. */
    unsigned char *shared =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    unsigned char local[SIZE];
    int is_local = strstr(words[1], "local") || action == fork_;
    stack = memset(is_local ? local : shared, PAINT, SIZE);
    seen_by_child = shared;

    if (fork() == 0) {
        if (strstr(words[1], "wait:") &&
            (printf("%d\n", getpid()), fflush(stdout), getchar() == EOF))
            return 2;
        if (action == new_module_)
            plugin_malloc = dlsym(dlopen(library, RTLD_NOW), "library_malloc");
        sem_t taken;
        sem_init(&taken, 0, 0);
        if (action == contend_ && pthread_create(&(pthread_t){0}, NULL, hold, &taken) == 0)
            sem_wait(&taken);
        run_in(words[1]);
        if (is_local && action != fork_)
            memcpy(shared, local, SIZE);
        _exit(0);
    }
    int status;
    wait(&status);
    stack = shared;
    report();
    return status != 0;
}
