/* A program that knows nothing of Tapline. It does what each line says, and answers with a line. */
#include "../keep.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Debian 11's linker would give the address of the program's own stub for these functions. */
#if !__GLIBC_PREREQ(2, 32)
__typeof__(malloc) malloc __attribute__((noplt));
__typeof__(free) free __attribute__((noplt));
#endif

static void *early[100];
static void *(*volatile allocate)(size_t size) = malloc;
static void *volatile copied;
static sem_t entered, released;
static pthread_t holder;

SITE static void by_malloc(void)
{
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(100)));
    keep(malloc(77));
}

/* Not called before the attach, so with lazy binding its slot is still unbound. */
SITE static void by_calloc(void)
{
    for (int i = 0; i < 10; i++)
        keep(calloc(3, 11));
}

SITE static void by_strdup(void)
{
    for (int i = 0; i < 5; i++)
        keep(strdup(keep("123456")));
}

SITE static void by_pointer(void)
{
    keep(allocate(55));
}

SITE static void *in_thread(void *unused)
{
    (void)unused;
    return keep(malloc(4242));
}

static void work(void)
{
    by_malloc();
    by_calloc();
    by_strdup();
    by_pointer();
    for (size_t i = 0; i < sizeof early / sizeof *early; i++) {
        free(early[i]);
        early[i] = NULL;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

/* The last part of the name of the module that the program's calls of malloc go to. */
static const char *allocator_module(void)
{
    Dl_info found;
    return dladdr((void *)allocate, &found) && dlsym(RTLD_DEFAULT, "malloc") == (void *)allocate
               ? basename(found.dli_fname)
               : "inconsistent";
}

static void install_filter(struct sock_filter *steps, unsigned short count)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) < 0)
        abort();
}

static void forbid(unsigned number, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(steps, sizeof steps / sizeof *steps);
}

/* Any call that is not in the list of numbers kills the process. */
static void allow_only(const char *list)
{
    struct sock_filter steps[256] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short count = 1;
    for (char *end; *list && count < 250; list = end) {
        unsigned number = (unsigned)strtoul(list, &end, 10);
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    install_filter(steps, count);
}

static int wait_in_callback(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&entered);
    sem_wait(&released);
    return 1;
}

static void *hold_loader(void *unused)
{
    dl_iterate_phdr(wait_in_callback, unused);
    return NULL;
}

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;

SITE static void *take_lock(void *unused)
{
    pthread_mutex_lock(&contended);
    pthread_mutex_unlock(&contended);
    return unused;
}

static void contend(void)
{
    pthread_t waiter;
    pthread_mutex_lock(&contended);
    pthread_create(&waiter, NULL, take_lock, NULL);
    /* glibc's word for a mutex that has a waiter. */
    while (__atomic_load_n(&contended.__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield();
    pthread_mutex_unlock(&contended);
    pthread_join(waiter, NULL);
}

static void answer(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0)
        _exit(1);
}

static void await_line(void)
{
    char line[8];
    answer("waiting");
    if (read(STDIN_FILENO, line, sizeof line) < 0)
        _exit(1);
}

static void wait_in_handler(int number)
{
    (void)number;
    await_line();
}

static const char *keep_errors(void)
{
    keep(dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    await_line();
    return errno == EDOM && strstr(dlerror() ?: "", "/no/such/library") ? "kept" : "lost";
}

static const char *call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_LAZY);
    void (*call)(void) = plugin ? (void (*)(void))dlsym(plugin, "plugin_call") : NULL;
    if (!call)
        return dlerror();
    call();
    dlclose(plugin);
    return "ok";
}

static void *serve(void *unused);

static const char *obey(const char *word, const char *rest)
{
    pthread_t thread;
    if (!strcmp(word, "work"))
        work();
    else if (!strcmp(word, "allocator"))
        return allocator_module();
    else if (!strcmp(word, "plugin"))
        return call_plugin(rest);
    else if (!strcmp(word, "load"))
        return dlopen(rest, RTLD_NOW) ? "ok" : dlerror();
    else if (!strcmp(word, "contend"))
        contend();
    else if (!strcmp(word, "copy-to-variable"))
        copied = keep(malloc);
    else if (!strcmp(word, "copy-to-heap"))
        *(void *volatile *)keep(malloc(sizeof(void *))) = keep(free);
    else if (!strcmp(word, "errors"))
        return keep_errors();
    else if (!strcmp(word, "kill-on"))
        forbid((unsigned)strtoul(rest, NULL, 10), SECCOMP_RET_KILL_PROCESS);
    else if (!strcmp(word, "fail-on"))
        forbid((unsigned)strtoul(rest, NULL, 10), SECCOMP_RET_ERRNO | EPERM);
    else if (!strcmp(word, "allow-only"))
        allow_only(rest);
    else if (!strcmp(word, "large"))
        keep(memset(keep(malloc(32 << 20)), 1, 32 << 20));
    else if (!strcmp(word, "strict"))
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    else if (!strcmp(word, "undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    else if (!strcmp(word, "chroot"))
        return chroot(rest) == 0 && chdir("/") == 0 ? "ok" : "failed";
    else if (!strcmp(word, "lock-loader") && !pthread_create(&holder, NULL, hold_loader, NULL))
        sem_wait(&entered);
    else if (!strcmp(word, "unlock-loader") && sem_post(&released) == 0)
        pthread_join(holder, NULL);
    else if (!strcmp(word, "handler") && signal(SIGTRAP, wait_in_handler) != SIG_ERR)
        __asm__ volatile("int3");
    else if (!strcmp(word, "end-main") && !pthread_create(&thread, NULL, serve, NULL))
        pthread_exit(NULL);
    else if (!strcmp(word, "fork") && fork() > 0)
        wait(NULL);
    else if (!strcmp(word, "exec"))
        execl(rest, rest, (char *)NULL);
    else if (!strcmp(word, "environment"))
        return getenv("LD_PRELOAD") || getenv("TAPLINE_AGENT") ? "changed" : "clean";
    return "ok";
}

static void *serve(void *unused)
{
    (void)unused;
    char line[1024];
    snprintf(line, sizeof line, "%d", getpid());
    for (answer(line);;) {
        ssize_t size = read(STDIN_FILENO, line, sizeof line);
        if (size <= 0)
            exit(size < 0);
        line[size - 1] = '\0';
        char *rest = line + strcspn(line, " ");
        if (*rest)
            *rest++ = '\0';
        if (!strcmp(line, "pid"))
            snprintf(line, sizeof line, "%d", getpid());
        answer(line[0] <= '9' ? line : obey(line, rest));
    }
}

int main(void)
{
    /* Where Yama is in force, this lets a sibling attach. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (size_t i = 0; i < sizeof early / sizeof *early; i++)
        early[i] = malloc(200);
    serve(NULL);
}
