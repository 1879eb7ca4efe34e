/* A hook on syscall(), through which Rust's, GLib's and Qt's locks wait. Their holders are unknown.
 */
#include "agent/core/modules/dynsym.h"
#include "agent/native/locks/waits.h"
#include "agent/native/processes/confinement.h"
#include "agent/native/processes/exec.h"
#include "agent/native/scan/tracer.h"

#include <linux/futex.h>
#include <linux/prctl.h>
#include <sys/syscall.h>

/* The words of Rust's locks. Many other mutexes count the same way. */
#define MUTEX_CONTENDED UINT32_C(2)
#define RWLOCK_HOLDERS ((UINT32_C(1) << 30) - 1)
#define RWLOCK_READERS_WAIT (UINT32_C(1) << 30)
#define RWLOCK_WRITERS_WAIT (UINT32_C(1) << 31)

enum { MAX_LIKELY_READERS = 4096 };

EXPORT long hook_syscall(long number, long a, long b, long c, long d, long e,
                         long f) __asm__("syscall");

static __typeof__(hook_syscall) *real_syscall;

static void find(void)
{
    real_syscall = (__typeof__(real_syscall))dynsym_next("syscall");
}

const struct agent_part futex_part = {.find = find};

static bool is_held_rwlock(uint32_t state, uint32_t waiting_bit)
{
    uint32_t holders = state & RWLOCK_HOLDERS;
    return state & waiting_bit && holders &&
           (holders == RWLOCK_HOLDERS || holders < MAX_LIKELY_READERS);
}

/* A writer waits on the word after the lock's state. The address may be bad, as in a probe. */
static bool is_rwlock_writer(const uint32_t *word)
{
    if ((uintptr_t)word % sizeof *word)
        return false;
    int error_number = errno;
    bool readable = page_is_readable(((uintptr_t)word - sizeof *word) & -(uintptr_t)PAGE_BYTES);
    errno = error_number;
    return readable &&
           is_held_rwlock(__atomic_load_n(word - 1, __ATOMIC_RELAXED), RWLOCK_WRITERS_WAIT);
}

/* Only a guess. Where the program has symbols, the waiting function's name overrules it. */
static struct wait describe(const uint32_t *word, long operation, uint32_t expected, bool timed)
{
    unsigned flags = operation == FUTEX_WAIT_BITSET_PRIVATE ? 0 : LOCK_UNFAMILIAR;
    if (timed)
        return (struct wait){word, LOCK_FUTEX, flags | LOCK_TIMED | LOCK_SEEMS_IDLE, NULL};
    if (!flags && is_rwlock_writer(word))
        return (struct wait){word - 1, LOCK_FUTEX, 0, NULL};
    bool is_reader = expected != UINT32_MAX && is_held_rwlock(expected, RWLOCK_READERS_WAIT);
    bool is_lock = is_reader || expected == MUTEX_CONTENDED;
    return (struct wait){word, LOCK_FUTEX, flags | (is_lock ? 0 : LOCK_SEEMS_IDLE), NULL};
}

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    /* Not by starting the agent: a sanitizer calls this before libc can be used. */
    if (UNLIKELY(!real_syscall))
        find();
    if (number == SYS_prctl && (int)a == PR_SET_PTRACER)
        return tracer_set_own((uint64_t)b);
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_system_call(number, a, b, c, d, e);
    if (number != SYS_futex)
        confinement_check(number, a, b, c);
    int command = (int)b & FUTEX_CMD_MASK;
    bool waits = number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                                         command == FUTEX_LOCK_PI);
    if (!waits || !a || !waits_thread())
        return real_syscall(number, a, b, c, d, e, f);

    struct wait wait = describe((const uint32_t *)a, (int)b, (uint32_t)c, d != 0);
    bool recorded = wait_begin(&wait, __builtin_frame_address(0));
    long result = real_syscall(number, a, b, c, d, e, f);
    if (recorded)
        wait_end(&wait, result == 0 || errno == EAGAIN || errno == EINTR);
    return result;
}
