/* A thread waits in a signal handler, which will return into the first bytes of mi_malloc. */
#include "../keep.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const char message[] = "mimalloc: "; /* by which the real one is known */

void *mi_malloc(size_t size, const char *page);

__asm__(".text\n"
        ".type mi_malloc, @function\n"
        ".globl mi_malloc\n"
        "mi_malloc:\n"
        ".cfi_startproc\n"
        "nop\n"
        "mov (%rsi), %al\n"
        "jmp malloc@PLT\n"
        ".cfi_endproc\n"
        ".size mi_malloc, . - mi_malloc");

static char *page;

static void wait_for_input(int number)
{
    (void)number;
    if (write(1, "ready\n", 6) == 6 && read(0, &(char){0}, 1) == 0)
        mprotect(page, 1, PROT_READ);
}

static void *work(void *unused)
{
    free(keep(mi_malloc(10, page)));
    return unused;
}

int main(void)
{
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, wait_for_input);
    pthread_t thread;
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
