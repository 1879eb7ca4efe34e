/*
 * What the agent's own code gets when it calls a function that the agent also exports as a hook.
 * The linker sends each such call here: see OWN_CALLS in the Makefile. Through the hook, it would
 * reach a sanitizer or a preloaded library, which may not be ready. For all other functions, see
 * own_imports.c.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/syscall_x86_64.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { MAX_ERRNO = 4095 };

#define OWN(type, name, parameters)                                                                \
    INTERNAL type own_##name parameters __asm__("__wrap_" #name);                                  \
    type own_##name parameters

/* For this one and those that are variadic in libc, unused arguments hold anything. */
OWN(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    long result = syscall_with_six(number, a, b, c, d, e, f);
    if (result >= 0 || result < -MAX_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

OWN(long, mmap, (long address, long size, int protection, int flags, int fd, long offset))
{
    return own_syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

OWN(long, munmap, (long address, long size))
{
    return own_syscall(SYS_munmap, address, size, 0, 0, 0, 0);
}

OWN(long, mremap, (long address, long size, long new_size, int flags, long wanted))
{
    return own_syscall(SYS_mremap, address, size, new_size, flags, wanted, 0);
}

OWN(long, prctl, (int option, long a, long b, long c, long d))
{
    return own_syscall(SYS_prctl, option, a, b, c, d, 0);
}

OWN(long, waitpid, (int pid, long status, int options))
{
    return own_syscall(SYS_wait4, pid, status, options, 0, 0, 0);
}

static __typeof__(getenv) *libc_getenv;
static __typeof__(pthread_create) *libc_pthread_create;

/* At the start, since libc's symbols may later be redirected to the hooks. */
static void find(void)
{
    libc_getenv = dynsym_of_glibc("getenv");
    libc_pthread_create = dynsym_of_glibc("pthread_create");
}

const struct agent_part own_calls_part = {.find = find};

OWN(char *, getenv, (const char *name))
{
    if (!libc_getenv)
        find();
    return libc_getenv(name);
}

OWN(int, pthread_create,
    (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
    return libc_pthread_create ? libc_pthread_create(thread, attributes, run, argument) : ENOSYS;
}

/*
 * The last two are called by code that libgcc and libc link in. It calls through the PLT, whose
 * slots the loader fills after own_imports.c has done its work.
 */

/* The unwinder only fills a table of constants, which may as well happen twice. */
OWN(int, pthread_once, (_Atomic int *done, void (*run)(void)))
{
    if (!atomic_load(done))
        run();
    atomic_store(done, true);
    return 0;
}

typedef void fork_handler(void);

int libc_register_atfork(fork_handler *before, fork_handler *parent, fork_handler *child,
                         void *module) __asm__("__real___register_atfork");

OWN(int, __register_atfork,
    (fork_handler * before, fork_handler *parent, fork_handler *child, void *module))
{
    return libc_register_atfork(before, parent, child, module);
}
