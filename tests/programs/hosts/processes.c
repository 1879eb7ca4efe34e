/* Scenarios about processes, descriptors and endings. */
#include "common/linux.h"
#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

SCENARIO(fork_among_busy_threads)
{
    start_busy_threads(2);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            marked(50);
            _exit(i);
        }
        CHECK(wait_for_child(child) == W_EXITCODE(i, 0));
    }
    stop_busy_threads();
}

/* A fork that takes longer than a sampling period starts over at each signal in some profilers. */
SCENARIO(fork_of_a_large_process)
{
    enum { SIZE = 256 << 20 };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    keep(memset(memory, 1, SIZE));
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        CHECK(wait_for_child(child) == 0);
        marked(100);
    }
}

SCENARIO(daemonize)
{
    int done[2];
    CHECK(pipe(done) == 0);
    if (!fork()) {
        if (setsid() > 0 && !fork())
            marked(1000);
        _exit(0);
    }
    close(done[1]);
    CHECK(read(done[0], &(char){0}, 1) == 0 && wait(NULL) > 0);
    CHECK(waitpid(-1, NULL, __WALL) < 0 && errno == ECHILD);
}

/* These need privileges, so what they gave is printed and not checked. */
SCENARIO(user_namespace)
{
    marked(500);
    printf("unshare gave %d\n", unshare(CLONE_NEWUSER));
    marked(500);
}

SCENARIO(chroot_and_drop_root)
{
    printf("chroot gave %d\n", chroot(arguments[0]));
    printf("setuid gave %d\n", setuid(65534));
    marked(500);
    pid_t child = fork();
    if (!child) {
        marked(500);
        _exit(0);
    }
    CHECK(wait_for_child(child) == 0);
}

SCENARIO(every_descriptor_reused)
{
    FILE *file = tmpfile();
    CHECK(dup2(fileno(file), 3) == 3);
    for (int fd = 4; fd < 1024; fd++)
        dup2(3, fd);
    marked(100000);
    struct stat written;
    CHECK(fstat(3, &written) == 0 && written.st_size == 0 && fcntl(1023, F_GETFD) == 0);
}

SCENARIO(descriptors_closed_and_reopened)
{
    CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
    FILE *file = tmpfile();
    for (int fd = 0; fd >= 0 && fd < 1000;)
        fd = dup(fileno(file));
    marked(100000);
    struct stat written;
    CHECK(fstat(fileno(file), &written) == 0 && written.st_size == 0);
}

static void *mark(void *unused)
{
    marked(1000);
    return unused;
}

SCENARIO(no_descriptors_left)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    pthread_join(start_thread(mark, NULL), NULL);
    pid_t child = fork();
    if (!child)
        _exit(!keep(malloc(1)));
    CHECK(wait_for_child(child) == 0);
}

static void leave_at_once(int number)
{
    _exit(number);
}

SCENARIO(exit_among_busy_threads)
{
    start_busy_threads(4);
    marked(1000);
    exit(5);
}

SCENARIO(exit_in_a_handler)
{
    start_busy_threads(4);
    marked(1000);
    signal(SIGALRM, leave_at_once);
    ualarm(1000, 0);
    for (;;)
        free(keep(malloc(10)));
}

SCENARIO(kill_among_busy_threads)
{
    start_busy_threads(4);
    marked(1000);
    raise(SIGKILL);
}

SCENARIO(abort_among_busy_threads)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    start_busy_threads(4);
    marked(1000);
    abort();
}

static void *outlive(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    return mark(NULL);
}

SCENARIO(main_thread_leaves_first)
{
    static pthread_t first;
    first = pthread_self();
    start_thread(outlive, &first);
    pthread_exit(NULL);
}

/* The thread's first allocation is made by its child. */
static void *allocate_in_vfork(void *unused)
{
    pid_t child = vfork(); /* NOLINT(*-insecureAPI.vfork) */
    if (!child) {
        marked(500); /* NOLINT(*-unix.Vfork): as shells do */
        _exit(0);
    }
    CHECK(wait_for_child(child) == 0);
    marked(100);
    return unused;
}

SCENARIO(vfork_that_allocates)
{
    marked(100);
    pthread_join(start_thread(allocate_in_vfork, NULL), NULL);
    marked(300);
}
