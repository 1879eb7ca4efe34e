/*
 * undescribed WORK [HOW]: does WORK in `work`, under `inner`, `outer` and `main`, for builds
 * without .eh_frame. HOW puts a function in assembly between the first two, or a signal handler.
 * With the WORK "wait", it allocates once for each byte of its input.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define NO_TAIL_CALL() __asm__ volatile("")

static const char *what, *how;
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
        /* Enough for the thread to get tables of its own, and to remember the stack. */
        for (volatile int i = 0; i < 100; i++)
            kept = malloc(777);
    } else if (strcmp(what, "cpu") == 0) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) {
            for (volatile int i = 0; i < 100000; i++)
                continue;
        }
    } else if (strcmp(what, "wait") == 0) {
        for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
            kept = malloc(777);
    } else {
        pthread_t waiter;
        pthread_mutex_lock(&lock);
        pthread_create(&waiter, NULL, wait_for_lock, NULL);
        pthread_join(waiter, NULL);
        pthread_mutex_unlock(&lock);
    }
    NO_TAIL_CALL();
}

#define ASSEMBLY(name, code)                                                                       \
    void name(void (*function)(void), uintptr_t value);                                            \
    __asm__(".text; .type " #name ", @function;" #name ":" code ";.size " #name ", . - " #name)

/* The code of these two shows the sizes of their frames. */
ASSEMBLY(plain, "sub $40, %rsp; call *%rdi; add $40, %rsp; ret");
ASSEMBLY(clobbering, "push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret");
/* These leave by a jump, so only rbp can lead on. The first sets it properly. */
ASSEMBLY(framed, "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; pop %rcx; jmp *%rcx");
ASSEMBLY(frameless, "push %rax; call *%rdi; pop %rax; pop %rcx; jmp *%rcx");
ASSEMBLY(misleading, "push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; pop %rcx; jmp *%rcx");

static void in_handler(int number)
{
    (void)number;
    work();
    NO_TAIL_CALL();
}

static KEPT void with_wrong_pointers(__typeof__(plain) *through)
{
    /* Like a frame, but with data, the start of a function or nothing for its return address. */
    volatile uintptr_t records[] = {(uintptr_t)records, (uintptr_t)&what, 0, (uintptr_t)work, 0, 0};
    /* Go's stacks are here. */
    char *page = mmap((void *)0xc000000000, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t here = (uintptr_t)records;
    uintptr_t values[] = {0,
                          1,
                          8,
                          UINTPTR_MAX - 7,
                          (uintptr_t)1 << 63,
                          here,
                          here + 16,
                          here + 32,
                          here + 1,
                          here - 4096,
                          here + (4 << 20),
                          (uintptr_t)page,
                          (uintptr_t)page + 4088};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        through(work, values[i]);
    munmap(page, 4096);
    through(work, (uintptr_t)page);
    NO_TAIL_CALL();
}

static KEPT void inner(void)
{
    if (strcmp(how, "plain") == 0)
        plain(work, 0);
    else if (strcmp(how, "framed") == 0)
        framed(work, 0);
    else if (strcmp(how, "frameless") == 0)
        frameless(work, 0);
    else if (strcmp(how, "clobbering") == 0)
        with_wrong_pointers(clobbering);
    else if (strcmp(how, "misleading") == 0)
        with_wrong_pointers(misleading);
    else if (strcmp(how, "handler") == 0)
        signal(SIGUSR1, in_handler), raise(SIGUSR1);
    else
        work();
    NO_TAIL_CALL();
}

/* With STUCK it never returns, so its code does not show where its caller is. */
static KEPT void outer(void)
{
    inner();
#ifdef STUCK
    exit(0);
#endif
    NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
    what = arguments[1];
    how = count > 2 ? arguments[2] : "";
    outer();
    NO_TAIL_CALL();
    return 0;
}
