#include "agent/core/glibc_checks.h"

#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/loader.h"
#include "agent/core/stream/definitions.h"
#include "common/glibc/threads.h"

#include <gnu/libc-version.h>
#include <signal.h>
#include <unistd.h>

/* Each test takes a lock that no one else can know, and so need not release it. */
bool glibc_check_locks(void)
{
    __typeof__(pthread_mutex_trylock) *take = dynsym_of_glibc("pthread_mutex_trylock");
    __typeof__(pthread_rwlock_trywrlock) *write = dynsym_of_glibc("pthread_rwlock_trywrlock");
    /* Only old versions can be without them, and those are known. */
    if (!take || !write)
        return true;
    pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    take(&mutex);
    take(&mutex);
    write(&rwlock);
    /* Before 2.34, glibc learns the first thread's id only as libpthread starts, perhaps after us.
     */
    int owner = *glibc_mutex_owner(&mutex);
    bool is_early = !owner && !dynsym_of_glibc(GLIBC_CONTROL_BLOCK_SIZE_SYMBOL);
    return is_early || (owner == gettid() && *glibc_rwlock_writer(&rwlock) == owner &&
                        glibc_mutex_is_locked(&mutex) && glibc_mutex_depth(&mutex) == 2 &&
                        (glibc_mutex_kind(&mutex) & GLIBC_MUTEX_TYPE) == PTHREAD_MUTEX_RECURSIVE);
}

bool glibc_check_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    return SIGRTMIN > GLIBC_SETXID_SIGNAL && sigismember(&all, GLIBC_SETXID_SIGNAL) != 1;
}

size_t glibc_check_control_block(void)
{
    const uint32_t *size = dynsym_of_glibc(GLIBC_CONTROL_BLOCK_SIZE_SYMBOL);
    uintptr_t self = pthread_self();
    if (self % GLIBC_CONTROL_BLOCK_ALIGNMENT || !glibc_is_control_block((const void *)self, self))
        return 0;
    return !size ? GLIBC_OLD_CONTROL_BLOCK_SIZE : *size <= PAGE_BYTES ? *size : 0;
}

void glibc_warn_of(uint32_t classes, const char *subject, const char *consequence)
{
    definitions_warn(!classes, classes, "the %s of glibc %s are not as Tapline knows them, so %s",
                     subject, gnu_get_libc_version(), consequence);
}

static void warn_of_loader(void)
{
    if (!loader_is_understood())
        glibc_warn_of(0, "records of modules", "stacks are missing");
}

const struct agent_part glibc_checks_part = {.start = warn_of_loader};
