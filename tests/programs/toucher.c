/* Makes MIB resident by WAY, gives it back unless it is to stay, and then ends as END says. */
#include "keep.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char global[64 << 20];

SITE static char *map_cache(size_t size)
{
    return keep(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE static char *fill_heap(size_t size)
{
    return keep(malloc(size));
}

static void exec_without_libc(char **arguments)
{
    long result = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments), "d"(environ)
                     : "rcx", "r11", "memory");
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size_t size = strtoul(argv[1], NULL, 10) << 20;
    const char *way = argv[2];
    const char *end = argv[3];
    /* The parent succeeds whatever becomes of the child, of which the kernel keeps no account. */
    signal(SIGCHLD, SIG_IGN);
    if (strcmp(end, "alone") != 0 && fork() > 0) {
        wait(NULL);
        return 0;
    }
    char *memory = !strcmp(way, "global") ? global : map_cache(size);
    memset(keep(memory), 1, size);
    if (!strcmp(way, "both"))
        memset(fill_heap(size / 4), 1, size / 4);
    if (!strcmp(way, "unmap"))
        munmap(memory, size);

    char *next[] = {"/bin/true", NULL};
    if (!strcmp(end, "exec"))
        execv(next[0], next);
    if (!strcmp(end, "raw-exec"))
        exec_without_libc(next);
    if (!strcmp(end, "kill"))
        raise(SIGKILL);
    if (!strcmp(end, "no-files"))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0});
    return 0;
}
