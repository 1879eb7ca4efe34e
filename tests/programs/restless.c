/* Keeps busy in the way that its argument names, and answers each line of input with its pid. */
#include "keep.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, FIBER_BYTES = 2048 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static SITE void work(void)
{
    char *block = keep(malloc(100));
    memset(block, 7, 100);
    block = keep(realloc(block, 300));
    if (block[99] != 7)
        abort();
    free(block);
}

static void *allocate(void *unused)
{
    for (unsigned round = 0;; round++) {
        work();
        if (round % 64 == 0 && pthread_mutex_lock(&lock) == 0)
            pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *work_once(void *unused)
{
    work();
    return unused;
}

static void *start_threads(void *unused)
{
    for (pthread_t thread; pthread_create(&thread, NULL, work_once, NULL) == 0; usleep(500))
        pthread_join(thread, NULL);
    abort();
    return unused;
}

static void *start_programs(void *unused)
{
    for (int status = 0; !status; usleep(20000)) {
        pid_t child = fork();
        if (child == 0) {
            work();
            execl("/bin/true", "true", (char *)NULL);
            _exit(1);
        }
        if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
            break;
    }
    abort();
    return unused;
}

static void *load_libraries(void *unused)
{
    for (void *library; (library = dlopen("libm.so.6", RTLD_NOW)); usleep(500))
        dlclose(library);
    abort();
    return unused;
}

static void map_a_page(int number)
{
    (void)number;
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static void in_fiber(void)
{
    for (;; usleep(1000))
        free(keep(malloc(100)));
}

static void *run_fiber(void *unused)
{
    /* Lazy binding needs more stack than the fiber has. */
    free(keep(malloc(100)));
    usleep(1);
    char *guard = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard, PAGE, PROT_NONE);
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = FIBER_BYTES};
    makecontext(&fiber, in_fiber, 0);
    setcontext(&fiber);
    return unused;
}

static SITE void *spin(void *unused)
{
    for (;;)
        keep(unused);
    return unused;
}

static void forbid_connect(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_connect, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) < 0)
        abort();
}

static void start(void *(*run)(void *unused), int count)
{
    while (count--)
        pthread_create(&(pthread_t){0}, NULL, run, NULL);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "threads")) {
        start(allocate, 16);
        start(start_threads, 1);
        start(start_programs, 1);
        start(load_libraries, 1);
    } else if (!strcmp(way, "handler")) {
        signal(SIGALRM, map_a_page);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    } else if (!strcmp(way, "fiber")) {
        start(run_fiber, 1);
    } else if (!strcmp(way, "spin")) {
        start(spin, 1);
    }
    for (char line[64];;) {
        int length = snprintf(line, sizeof line, "%d\n", getpid());
        if (write(STDOUT_FILENO, line, (size_t)length) < 0 ||
            read(STDIN_FILENO, line, sizeof line) <= 0)
            _exit(0);
        if (!strncmp(line, "confine", 7))
            forbid_connect();
        else
            work();
    }
}
