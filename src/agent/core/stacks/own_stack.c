#include "agent/core/stacks/own_stack.h"

#include "common/glibc/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel maps nothing this close below the first thread's stack, which grows when probed. */
enum { MAX_DEPTH = 64 << 20 };
/* A thread may lack a guard page, but its stack is larger than this, so no neighbour ends so near.
 */
enum { NEAR_THE_TOP = 12 << 10 };

THREAD_LOCAL struct own_stack own_stack;

/* The kernel reads the signal set before it rejects the request, so this only tests the address. */
bool page_is_readable(uintptr_t page)
{
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) < 0 && errno == EINVAL;
}

void own_stack_explore(const void *first, const void *last)
{
    if (!own_stack.high) {
        /* Each lies above all frames. pthread_getattr_np would call malloc. */
        own_stack.is_first_thread = gettid() == getpid();
        own_stack.high = own_stack.is_first_thread ? getauxval(AT_RANDOM) : pthread_self();
        own_stack.low = own_stack.high & -(uintptr_t)PAGE_BYTES;
    }
    if (own_stack.high - (uintptr_t)first > MAX_DEPTH ||
        (!own_stack.is_first_thread && own_stack.high - (uintptr_t)last > NEAR_THE_TOP))
        return;
    while ((uintptr_t)first < own_stack.low && !own_stack.is_explored) {
        if (page_is_readable(own_stack.low - PAGE_BYTES))
            own_stack.low -= PAGE_BYTES;
        else
            own_stack.is_explored = true;
    }
}

static void measure(void)
{
    uintptr_t self = pthread_self();
    const uint64_t *words = (const uint64_t *)self;
    for (size_t i = 0; i < GLIBC_CONTROL_BLOCK_SEARCHED / sizeof *words; i++) {
        if (glibc_stack_start(&words[i], self, PAGE_BYTES)) {
            own_stack.floor = words[i] + MIN(glibc_guard_size(&words[i]), self - words[i]);
            own_stack.ceiling = self;
            return;
        }
    }
    /* The first thread, then. The path of its program is the last thing on its stack. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    own_stack.floor = getauxval(AT_RANDOM);
    own_stack.ceiling = own_stack.floor;
    uintptr_t top = getauxval(AT_EXECFN) + PAGE_BYTES;
    if (top > own_stack.ceiling)
        own_stack.floor = MIN(top - MIN(limit.rlim_cur, MAX_DEPTH), own_stack.ceiling);
}

size_t own_stack_room(uintptr_t position)
{
    if (!own_stack.ceiling)
        measure();
    return position > own_stack.floor && position < own_stack.ceiling ? position - own_stack.floor
                                                                      : 0;
}

void own_stack_note_other(const void *start)
{
    if (own_stack_room((uintptr_t)start))
        own_stack.floor = own_stack.ceiling;
}
