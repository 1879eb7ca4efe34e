/*
 * A dlclose unmaps a library before it takes it off the loader's list, and holds both of the
 * loader's locks meanwhile. Here that moment lasts, and comes whenever the locks are free.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

void while_loading(void);

#ifdef LIBRARY

__attribute__((constructor)) static void construct(void)
{
    while_loading();
}

#else

static struct link_map *victim;

static int hide(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    /* Its symbols are in the first page. */
    mprotect((void *)victim->l_addr, 1, PROT_NONE);
    usleep(1000);
    mprotect((void *)victim->l_addr, 1, PROT_READ);
    return 1;
}

void while_loading(void)
{
    dl_iterate_phdr(hide, NULL);
}

static void *load_again_and_again(void *path)
{
    for (;; usleep(20))
        dlclose(dlopen(path, RTLD_NOW));
}

/* Loads the first library at the first line of input, and from then on keeps hiding it. */
int main(int argc, char **argv)
{
    (void)argc;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    /* On one processor, a thread that is woken by the release of a lock tends to run at once. */
    cpu_set_t only = {0};
    CPU_SET((size_t)sched_getcpu(), &only);
    sched_setaffinity(0, sizeof only, &only);
    setlinebuf(stdout);
    puts("ready");
    getchar();
    dlinfo(dlopen(argv[1], RTLD_NOW), RTLD_DI_LINKMAP, &victim);
    pthread_create(&(pthread_t){0}, NULL, load_again_and_again, argv[2]);
    puts("hiding");
    getchar();
    puts("all was well");
    _exit(0);
}

#endif
