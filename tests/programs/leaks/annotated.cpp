/* Loses and holds blocks in ways on which LeakSanitizer has a view. Each argument is a step. */
#include "../keep.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak __lsan_disable
#pragma weak __lsan_enable
#pragma weak __lsan_register_root_region
#pragma weak __lsan_unregister_root_region
#pragma weak __lsan_do_leak_check
#pragma weak __lsan_do_recoverable_leak_check

enum { STACK = 256 << 10, PAGE = 4096 };

static void *volatile held[8];
static __thread void *volatile in_tls;
static pthread_barrier_t started;
static volatile pid_t thread_id;

struct Counted {
    ~Counted()
    {
        keep(this);
    }
    int value;
};

static void ignore(const void *block)
{
    ((void (*)(const void *))dlsym(RTLD_DEFAULT, "__lsan_ignore_object"))(block);
}

static SITE void *child(size_t size)
{
    return keep(calloc(1, size));
}

static SITE void *parent(size_t size)
{
    void **block = (void **)keep(calloc(1, size));
    *block = child(size + 1);
    return keep(block);
}

namespace vendor
{
SITE void setup(int size)
{
    keep(parent(size));
}
} // namespace vendor

/* It leaves no frame, so both functions seem to be called from one place. */
static __attribute__((noipa)) void *jump(bool zeroed)
{
    return zeroed ? calloc(1, 11) : malloc(13);
}

static SITE void lose_deep_down()
{
    void *volatile slots[2000];
    slots[0] = malloc(1000);
    keep((void *)slots);
}

static void *lose(void *size)
{
    keep(child((size_t)size));
    return nullptr;
}

static void *hold_and_stay(void *deep)
{
    void *volatile on_stack = child(77);
    in_tls = child(55);
    if (deep)
        lose_deep_down();
    pthread_barrier_wait(&started);
    while (on_stack)
        pause();
    return nullptr;
}

static void *pass_on(void *argument)
{
    thread_id = gettid();
    return argument ? nullptr : child(66);
}

static void *lock_once(void *mutex)
{
    pthread_mutex_lock((pthread_mutex_t *)mutex);
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
    return nullptr;
}

static pthread_t start(void *(*run)(void *), size_t argument, void *stack = nullptr)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (stack)
        pthread_attr_setstack(&attributes, stack, STACK);
    pthread_create(&thread, &attributes, run, (void *)argument);
    return thread;
}

static char *map(size_t size, int sharing)
{
    return (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
}

static void annotate(const std::string &step)
{
    if (step == "ignore") {
        ignore((char *)parent(100) + 50);
    } else if (step == "ignore-freed") {
        for (volatile int round = 0; round < 2; round++) {
            void *block = child(40);
            if (round == 0) {
                ignore(block);
                free(block);
            }
        }
    } else if (step == "disable") {
        for (volatile int round = 0; round < 5; round++) {
            keep(child(16 << round));
            (round < 2 ? __lsan_disable : round < 4 ? __lsan_enable : (void (*)())getpid)();
        }
    } else if (step == "disable-one-thread") {
        __lsan_disable();
        pthread_join(start(lose, 33), nullptr);
        keep(child(44));
        __lsan_enable();
    } else if (step == "disable-fork") {
        __lsan_disable();
        fork() ? (void)wait(nullptr) : (void)keep(child(44));
        __lsan_enable();
    } else if (step == "region" || step == "unregister") {
        void **lost = (void **)child(64);
        lost[1] = parent(200);
        __lsan_register_root_region(lost + 1, sizeof *lost);
        if (step == "unregister")
            __lsan_unregister_root_region(lost + 1, sizeof *lost);
    } else if (step == "shared" || step == "shared-region") {
        void **shared = (void **)memset(map(20 << 20, MAP_SHARED), 1, 20 << 20);
        *shared = child(300);
        if (step == "shared-region")
            __lsan_register_root_region(shared, PAGE);
    } else if (step == "check") {
        __lsan_do_leak_check();
    } else if (step == "ask") {
        printf("%d\n", __lsan_do_recoverable_leak_check());
        fflush(stdout);
    }
}

static void hold(const std::string &step)
{
    if (step == "hold") {
        pthread_key_t key;
        for (int i = 0; i < 40; i++) {
            pthread_key_create(&key, nullptr);
            pthread_setspecific(key, child(20));
        }
        in_tls = child(21);
        held[0] = (char *)child(22) + 21;
        held[1] = malloc(0);
        held[2] = new Counted[3];
        held[3] = new Counted[0];
        held[4] = new char[0];
        if (!dlopen("libz.so.1", RTLD_NOW))
            abort();
    } else if (step == "past-end") {
        held[5] = (char *)child(32) + 32;
        held[6] = (char *)memset(child(8), 1, 8) + 8;
    } else if (step == "thread" || step == "heap-stack") {
        pthread_barrier_init(&started, nullptr, 2);
        start(hold_and_stay, 1, step == "thread" ? nullptr : malloc(STACK));
        pthread_barrier_wait(&started);
    } else if (step == "argument" || step == "result") {
        pthread_join(start(pass_on, step == "result" ? 0 : (size_t)child(88)), nullptr);
    } else if (step == "detached" || step == "unjoined") {
        pthread_t thread = start(pass_on, step == "unjoined" ? 0 : (size_t)child(88));
        if (step == "detached")
            pthread_detach(thread);
        while (!thread_id || tgkill(getpid(), thread_id, 0) == 0)
            sched_yield();
    } else if (step == "contended") {
        auto *mutex = (pthread_mutex_t *)calloc(1, 99);
        pthread_mutex_lock(mutex);
        pthread_t waiter = start(lock_once, (size_t)mutex);
        while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
            sched_yield();
        pthread_mutex_unlock(mutex);
        pthread_join(waiter, nullptr);
    } else if (step == "reused-stack") {
        char *memory = map(PAGE + STACK, MAP_PRIVATE);
        mprotect(memory, PAGE, PROT_NONE);
        pthread_join(start(keep, 0, memory + PAGE), nullptr);
        for (int i = 0; i < 100; i++)
            ((void **)(memory + PAGE))[i * 200] = child(42);
    }
}

static SITE void take(const std::string &step)
{
    if (step == "vendor")
        vendor::setup(60);
    else if (step == "malloc")
        keep(malloc(1));
    else if (step == "realloc")
        keep(realloc(keep(malloc(1)), 2000));
    else if (step == "strdup")
        keep(strdup(step.c_str()));
    else if (step == "new")
        keep(new int);
    else if (step == "new[]")
        keep(new char[5]);
    else if (step == "aligned")
        keep(aligned_alloc(64, 64));
    else if (step == "wait")
        printf("%d\n", getpid()), fflush(stdout), getchar();
    for (volatile int round = 0; step == "jump" && round < 2; round++)
        keep(jump(round));
    annotate(step);
    hold(step);
}

static SITE void wipe_stack()
{
    char below[64 << 10];
    keep(memset(keep(below), 0, sizeof below));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        take(argv[i]);
        wipe_stack();
    }
}
