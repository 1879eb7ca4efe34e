/*
 * Threads that allocate, load a library and calculate, and check their own results, until the input
 * ends. The main thread takes part, so that no thread is ever idle.
 */
#include "../keep.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *library;
static const char *kinds;
static atomic_bool done;

static void require(bool holds, const char *what)
{
    if (!holds) {
        puts(what);
        exit(1);
    }
}

SITE static void allocate(void)
{
    unsigned char *blocks[64];
    for (size_t i = 0; i < 64; i++)
        blocks[i] = memset(keep(malloc(16 + i * 50)), (int)i, 16 + i * 50);
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = keep(realloc(blocks[i], 4000));
        require(blocks[i][15 + i * 50] == i, "a block changed");
        free(blocks[i]);
    }
}

static void load(void)
{
    void *plugin = dlopen(library, RTLD_LAZY);
    require(plugin, "dlopen failed");
    ((void (*)(void))dlsym(plugin, "plugin_call"))();
    dlclose(plugin);
}

/* Keeps values in the vector and x87 registers, the red zone and the direction flag for a while. */
static void calculate(void)
{
    static const double given[4] = {1.5, -2.25, 1e300, 3e-300};
    double vector[2][4];
    double x87;
    uint64_t red[2];
    uint64_t flags;
    uint64_t count = 200000;
    __asm__ volatile(
        "sub $128, %%rsp; vmovupd %[given], %%ymm0; vmovupd %[given], %%ymm15;"
        "fldl %[given]; movq $71, -8(%%rsp); movq $72, -128(%%rsp); std;"
        "1: dec %[count]; jnz 1b;"
        "mov -8(%%rsp), %[near]; mov -128(%%rsp), %[far]; pushf; pop %[flags]; cld;"
        "add $128, %%rsp; vmovupd %%ymm0, %[first]; vmovupd %%ymm15, %[last];"
        "fstpl %[x87]; vzeroupper"
        : [count] "+r"(count), [near] "=&r"(red[0]), [far] "=&r"(red[1]), [flags] "=&r"(flags),
          [first] "=m"(vector[0]), [last] "=m"(vector[1]), [x87] "=m"(x87)
        : [given] "m"(given)
        : "xmm0", "xmm15", "st", "cc");
    for (size_t i = 0; i < 4; i++)
        require(vector[0][i] == given[i] && vector[1][i] == given[i], "a vector register changed");
    require(x87 == given[0], "an x87 register changed");
    require(red[0] == 71 && red[1] == 72, "the red zone changed");
    require(flags >> 10 & 1, "a flag changed");
}

static void *work(void *argument)
{
    const char *kind = argument;
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    while (!done) {
        (*kind == 'm' ? allocate : *kind == 'd' ? load : calculate)();
        pthread_sigmask(SIG_SETMASK, NULL, &mask);
        require(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM), "the mask changed");
        if (kind == kinds && read(STDIN_FILENO, &(char){0}, 1) == 0)
            done = true;
    }
    return NULL;
}

/* The first argument has a letter for each thread: m for malloc, d for dlopen, f for floats. */
int main(int argc, char **argv)
{
    require(argc == 3 && strlen(argv[1]) <= 16, "usage: busy KINDS LIBRARY");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    kinds = argv[1];
    library = argv[2];
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    pthread_t threads[16];
    size_t count = strlen(kinds);
    for (size_t i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, argv[1] + i);
    printf("%d\n", getpid());
    fflush(stdout);
    work(argv[1]);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("all was well");
}
