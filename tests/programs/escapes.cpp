/*
 * A timer's handler leaves a loop of allocations for good, in the way that the first argument
 * names. With a second argument, the loop keeps making new stacks, for which the agent takes locks.
 * The allocator is bump.c, since glibc's does not survive this.
 */
#include "keep.h"

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <pthread.h>
#include <string>
#include <sys/time.h>
#include <ucontext.h>

extern "C" void (*bump_interrupt)(void);
/* Not declared noexcept, unlike malloc. */
static void *(*volatile allocate)(size_t size) = malloc;

enum { ROUNDS = 100 };

static std::string way;
static bool is_varied;
static sigjmp_buf buffer;
static void *builtin_buffer[5];
static ucontext_t context, left;
static volatile bool has_left;

SITE static void in_handler()
{
    keep(malloc(55));
}

SITE static void jump_by_builtin()
{
    __builtin_longjmp(builtin_buffer, 1);
}

static void handle(int)
{
    has_left = true;
    if (way == "siglongjmp")
        siglongjmp(buffer, 1);
    if (way == "longjmp")
        longjmp(buffer, 1);
    if (way == "builtin")
        jump_by_builtin();
    if (way == "setcontext")
        setcontext(&context);
    if (way == "swapcontext")
        swapcontext(&left, &context);
    if (way == "throw")
        throw 1;
    if (way == "pthread_exit")
        pthread_exit(nullptr);
    if (way == "allocate")
        in_handler();
    if (way == "within" && !sigsetjmp(buffer, 0))
        siglongjmp(buffer, 1);
}

SITE static void descend(unsigned path, int depth)
{
    if (!depth) {
        free(allocate(32));
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        keep(&path);
    } else {
        descend(path >> 1, depth - 1);
    }
}

static void set_mask(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(how, &alarm, nullptr);
}

SITE static void churn()
{
    static unsigned path;
    set_mask(SIG_UNBLOCK);
    if (is_varied) {
        itimerval soon = {{0, 0}, {0, 100}};
        setitimer(ITIMER_REAL, &soon, nullptr);
    } else {
        bump_interrupt = [] { raise(SIGALRM); };
    }
    while (!has_left)
        descend(is_varied ? path++ : 0, 16);
}

SITE static void after()
{
    for (int i = 0; i < 1000; i++)
        keep(malloc(777));
}

struct Last {
    ~Last()
    {
        after();
    }
};

SITE static void *play_round(void *)
{
    Last last;
    has_left = false;
    if (way == "builtin" && __builtin_setjmp(builtin_buffer))
        return nullptr;
    sigsetjmp(buffer, 1);
    getcontext(&context);
    try {
        if (!has_left)
            churn();
    } catch (int) {
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    way = argv[1];
    is_varied = argc > 2;
    signal(SIGALRM, handle);
    set_mask(SIG_BLOCK);
    for (unsigned path = 0; is_varied && path < 1000; path++)
        descend(~path, 16);
    /* A lock that one thread has kept would stop the next. */
    for (int i = 0; i < (is_varied ? ROUNDS : 3); i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, play_round, nullptr);
        pthread_join(thread, nullptr);
    }
}
