/* Scenarios about threads, their stacks and their signals. */
#include "host.h"

#include <alloca.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

static pthread_key_t key;

static void destroy_value(void *value)
{
    free(value);
    marked(1);
}

static void *set_value(void *unused)
{
    pthread_setspecific(key, malloc(10));
    return unused;
}

SCENARIO(short_threads_with_small_stacks)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_key_create(&key, destroy_value);
    for (int i = 0; i < 3000; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &small, set_value, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

/* What C++ registers the destructor of a thread_local with. */
int at_thread_exit(void (*destroy)(void *), void *object,
                   void *module) __asm__("__cxa_thread_atexit_impl");

static void *make_thread_local(void *unused)
{
    at_thread_exit(destroy_value, malloc(10), &key);
    return unused;
}

SCENARIO(thread_local_destructors)
{
    for (int i = 0; i < 1000; i++)
        pthread_join(start_thread(make_thread_local, NULL), NULL);
}

static void *guarded_stack(size_t size)
{
    char *memory = mmap(NULL, size + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + 4096, size, PROT_READ | PROT_WRITE) == 0);
    return memory + 4096;
}

static void run_fiber(void (*body)(void), char *bottom, const char *top)
{
    ucontext_t caller;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = bottom, .ss_size = (size_t)(top - bottom)};
    context.uc_link = &caller;
    makecontext(&context, body, 0);
    swapcontext(&caller, &context);
}

static void fiber(void)
{
    marked(10);
}

SCENARIO(fibers)
{
    for (size_t i = 0; i < 100; i++) {
        size_t size = 16384 + i % 3 * 4096;
        char *stack = guarded_stack(size);
        run_fiber(fiber, stack, stack + size);
        munmap(stack - 4096, size + 8192);
    }
}

static char *leaf_frame;

SITE static void leaf(void)
{
    leaf_frame = __builtin_frame_address(0);
    free(keep(malloc(1)));
    keep(NULL);
}

SITE static void leaf_far_below(void)
{
    keep(alloca(1 << 16));
    leaf();
    keep(NULL);
}

static void *shorten_a_stack(void *bottom)
{
    char *top = (char *)bottom + (1 << 17);
    run_fiber(leaf, bottom, top);
    ptrdiff_t depth = top - leaf_frame;
    run_fiber(leaf_far_below, bottom, top);
    char *deep_frame = leaf_frame;
    CHECK(mprotect(top - 8192, 8192, PROT_NONE) == 0);
    run_fiber(leaf, bottom, deep_frame + depth);
    CHECK(leaf_frame == deep_frame);
    return NULL;
}

/* The same call at the same address, where the callers of the last one can no longer be read. */
SCENARIO(a_shorter_stack_in_the_place_of_another)
{
    shorten_a_stack(guarded_stack(1 << 17));
    /* And just below the stack of a thread that has no guard page. */
    char *both = guarded_stack(1 << 18);
    pthread_attr_t unguarded;
    pthread_attr_init(&unguarded);
    pthread_attr_setstack(&unguarded, both + (1 << 17), 1 << 17);
    pthread_t thread;
    CHECK(pthread_create(&thread, &unguarded, shorten_a_stack, both) == 0);
    pthread_join(thread, NULL);
    marked(1000);
}

static sigjmp_buf escape;

static void allocate_and_jump(int number)
{
    marked(10);
    siglongjmp(escape, number);
}

SITE static void raise_from_alloca(size_t size)
{
    keep(alloca(size));
    raise(SIGUSR1);
}

SCENARIO(handler_on_its_own_stack)
{
    sigaltstack(&(stack_t){.ss_sp = guarded_stack(32768), .ss_size = 32768}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_and_jump, .sa_flags = SA_ONSTACK},
              NULL);
    for (volatile size_t i = 0; i < 100; i++) {
        if (!sigsetjmp(escape, 1))
            raise_from_alloca(1 + i * 100);
    }
}

SCENARIO(code_without_unwind_data)
{
    /* push rbp; mov rbp, -1; call rsi; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0xc7, 0xc5, 0xff, 0xff,
                                         0xff, 0xff, 0xff, 0xd6, 0x5d, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    ((void (*)(size_t, void (*)(size_t)))page)(1000, marked);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never;

static void unlock(void *unused)
{
    (void)unused;
    printf("unlock gave %d\n", pthread_mutex_unlock(&lock));
}

static void *wait_for_ever(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(unlock, NULL);
    for (;;)
        pthread_cond_wait(&never, &lock); /* NOLINT(*-spuriously-wake-up-functions,cert-con*) */
    pthread_cleanup_pop(0);
    return unused;
}

SCENARIO(condition_variables)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&never, &monotonic);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pthread_mutex_lock(&lock);
    CHECK(pthread_cond_timedwait(&never, &lock, &now) == ETIMEDOUT);
    pthread_mutex_unlock(&lock);
    pthread_t waiter = start_thread(wait_for_ever, NULL);
    marked(1000);
    pthread_cancel(waiter);
    void *result;
    pthread_join(waiter, &result);
    CHECK(result == PTHREAD_CANCELED);
}

int old_timedwait(void *condition, pthread_mutex_t *mutex, const struct timespec *deadline);
__asm__(".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

/* The old version takes a single word for a condition, and allocates the rest. */
SCENARIO(old_condition_variables)
{
    void *words[8] = {0};
    pthread_mutex_lock(&lock);
    CHECK(old_timedwait((void *)words, &lock, &(struct timespec){0}) == ETIMEDOUT);
    CHECK(words[0] && !words[1] && !words[2]);
    pthread_mutex_unlock(&lock);
    marked(1000);
}

static volatile sig_atomic_t own_ticks;

static void count_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    CHECK(info->si_code == SI_KERNEL);
    own_ticks++;
}

static void *wait_for_signal(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    /* Uses time with every signal blocked, so that one of a profiler's would now be pending. */
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
        continue;
    int number;
    sigwait(&all, &number);
    printf("sigwait gave %d\n", number);
    return unused;
}

SCENARIO(signals_of_its_own)
{
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGRTMAX);
    pthread_sigmask(SIG_BLOCK, &user, NULL);
    pthread_t waiter = start_thread(wait_for_signal, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = count_tick, .sa_flags = SA_SIGINFO},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    while (own_ticks < 10)
        continue;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    signal(SIGPROF, SIG_IGN);
    for (int i = 0; i < 100; i++) {
        marked(10);
        CHECK(poll(NULL, 0, 1) == 0);
    }
    pthread_kill(waiter, SIGRTMAX);
    pthread_join(waiter, NULL);
}
