/*
 * descent WORK HOW DEPTH: does WORK in `work`, under DEPTH calls of `descend`, which HOW has
 * started. HOW "bare" goes through code that cannot be unwound, and "generated" through a copy of
 * that in no module.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define NO_TAIL_CALL() __asm__ volatile("")

static const char *what;
static int depth;
static void *volatile kept;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_lock(void *unused)
{
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    pthread_mutex_timedlock(&lock, &soon);
    return unused;
}

static KEPT void work(void)
{
    if (strcmp(what, "alloc") == 0) {
        /* From the second on, the stack is a remembered one. */
        for (volatile int i = 0; i < 10; i++)
            kept = malloc(777);
    } else if (strcmp(what, "map") == 0) {
        kept = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else if (strcmp(what, "cpu") == 0) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
            for (volatile int i = 0; i < 100000; i++)
                continue;
        }
    } else if (strcmp(what, "block") == 0) {
        char byte;
        kept = (void *)read(STDIN_FILENO, &byte, 1);
    } else {
        pthread_t waiter;
        pthread_mutex_lock(&lock);
        pthread_create(&waiter, NULL, wait_for_lock, NULL);
        pthread_join(waiter, NULL);
        pthread_mutex_unlock(&lock);
    }
    NO_TAIL_CALL();
}

static KEPT void descend(int left);

#define INLINED(name, callee)                                                                      \
    static inline __attribute__((always_inline)) void name(int left)                               \
    {                                                                                              \
        callee(left);                                                                              \
    }
INLINED(one, descend)
INLINED(two, one)
INLINED(three, two)
INLINED(four, three)
INLINED(five, four)
INLINED(six, five)
INLINED(seven, six)
INLINED(eight, seven)
#ifndef STEP
#define STEP descend
#endif

static KEPT void descend(int left)
{
    if (left > 1)
        STEP(left - 1);
    else
        work();
    NO_TAIL_CALL();
}

static KEPT void begin(void)
{
    descend(depth);
    NO_TAIL_CALL();
}

static void *in_thread(void *unused)
{
    begin();
    return unused;
}

static void in_handler(int number)
{
    (void)number;
    begin();
}

/* It moves to another stack, and leaves no trace there of the old one. */
void bare(void (*function)(void), char *stack_end);
extern const char bare_end[];
__asm__(".text; .type bare, @function; bare: push %rbx; mov %rsp, %rbx; mov %rsi, %rsp;"
        "call *%rdi; mov %rbx, %rsp; pop %rbx; ret; bare_end: .size bare, . - bare");

static _Alignas(16) char stack[1 << 20];

static KEPT void in_fiber(void)
{
    static ucontext_t fiber, home;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, begin, 0);
    swapcontext(&home, &fiber);
}

int main(int count, char **arguments)
{
    const char *how = arguments[2];
    what = arguments[1];
    depth = atoi(arguments[count - 1]);
    if (strcmp(how, "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(how, "handler") == 0) {
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
    } else if (strcmp(how, "fiber") == 0) {
        in_fiber();
    } else if (strcmp(how, "bare") == 0) {
        bare(begin, stack + sizeof stack);
    } else if (strcmp(how, "generated") == 0) {
        void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, (void *)bare, (size_t)(bare_end - (const char *)bare));
        ((__typeof__(bare) *)code)(begin, stack + sizeof stack);
    } else {
        begin();
    }
    return 0;
}
