#include "clients/attach/waiters.h"

#include "common/glibc/threads.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/remote.h"
#include "common/ptrace/unfinished_x86_64.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

/* A wait that ends within this time is ordinary contention, and deserves no warning. */
enum { LASTING_MS = 100, STEP_MS = 5, SHOWN_WAITERS = 6 };

struct waiter {
    pid_t tid;
    uint64_t own_tid, owner_tid; /* as the process knows them */
    uint64_t lock, sp;
    bool is_timed;
};

static bool is_thread(const struct host *host, uint64_t own_tid)
{
    if (host->pid == host->own_pid) {
        ARRAY_EACH (&host->tids, const pid_t, tid) {
            if ((uint64_t)*tid == own_tid)
                return true;
        }
        return false;
    }
    ARRAY_EACH (&host->tids, const pid_t, tid) {
        if (status_read_number(*tid, "NSpid") == own_tid)
            return true;
    }
    return false;
}

static int owner_of_mutex(const struct host *host, uint64_t lock)
{
    pthread_mutex_t mutex;
    return remote_read(host->alive, lock, &mutex, sizeof mutex) && glibc_mutex_has_waiters(&mutex)
               ? *glibc_mutex_owner(&mutex)
               : 0;
}

static int owner_of_rwlock(const struct host *host, uint64_t lock)
{
    pthread_rwlock_t rwlock;
    return remote_read(host->alive, lock, &rwlock, sizeof rwlock) &&
                   glibc_rwlock_is_written(&rwlock)
               ? *glibc_rwlock_writer(&rwlock)
               : 0;
}

/* A futex is taken for a lock's only if the words around it name a thread as the owner. */
static bool read_waiter(const struct host *host, pid_t tid, struct waiter *out)
{
    static const uint64_t offsets[] = {0, GLIBC_RWLOCK_FUTEX_OFFSETS};
    struct task_stop stop;
    if (task_read_stop((struct task){host->pid, tid}, &stop) <= 0)
        return false;
    unfinished_look_through(tid, &stop);
    int command = (int)stop.arguments[1] & FUTEX_CMD_MASK;
    if (stop.call != SYS_futex ||
        (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint64_t lock = stop.arguments[0] - offsets[i];
        int owner = offsets[i] ? owner_of_rwlock(host, lock) : owner_of_mutex(host, lock);
        if (owner > 0 && is_thread(host, (uint64_t)owner)) {
            *out = (struct waiter){tid,
                                   status_read_number(tid, "NSpid"),
                                   (uint64_t)owner,
                                   lock,
                                   stop.sp,
                                   stop.arguments[3] != 0};
            return true;
        }
    }
    return false;
}

struct array waiters_find(const struct host *host)
{
    struct array waiters = {0};
    ARRAY_EACH (&host->tids, const pid_t, tid) {
        struct waiter waiter;
        if (read_waiter(host, *tid, &waiter))
            array_append(&waiters, sizeof waiter, &waiter, 1);
    }
    return waiters;
}

/* A later wait for the same lock goes through a hook, and so is deeper in the stack. */
static void drop_ended(const struct host *host, struct array *waiters)
{
    size_t kept = 0;
    ARRAY_EACH (waiters, const struct waiter, before) {
        struct waiter now;
        if (read_waiter(host, before->tid, &now) && now.lock == before->lock &&
            now.sp == before->sp)
            *ARRAY_AT(waiters, struct waiter, kept++) = now;
    }
    waiters->count = kept;
}

static const struct waiter *stuck_owner(const struct array *waiters, const struct waiter *waiter)
{
    ARRAY_EACH (waiters, const struct waiter, other) {
        if (other->own_tid == waiter->owner_tid && !other->is_timed)
            return other;
    }
    return NULL;
}

/* A member of a cycle, or NULL. */
static const struct waiter *find_deadlock(const struct array *waiters)
{
    ARRAY_EACH (waiters, const struct waiter, first) {
        const struct waiter *at = first;
        for (size_t steps = 0; at && steps < waiters->count; steps++)
            at = stuck_owner(waiters, at);
        if (at)
            return at;
    }
    return NULL;
}

bool waiters_remain(const struct host *host, struct array *waiters, struct error *warning)
{
    for (int waited_ms = 0; waiters->count && waited_ms < LASTING_MS; waited_ms += STEP_MS) {
        poll(NULL, 0, STEP_MS);
        drop_ended(host, waiters);
    }
    if (!waiters->count)
        return false;
    const struct waiter *cycle = find_deadlock(waiters);
    const struct waiter *at = cycle ? cycle : waiters->items;
    char list[SHOWN_WAITERS * 96];
    size_t size = 0;
    size_t shown = 0;
    do {
        size += (size_t)snprintf(list + size, sizeof list - size,
                                 "%stid %" PRIu64 " waits for 0x%" PRIx64 ", held by tid %" PRIu64,
                                 shown ? "; " : "", at->own_tid, at->lock, at->owner_tid);
        at = cycle ? stuck_owner(waiters, at) : at + 1;
    } while (++shown < MIN(waiters->count, SHOWN_WAITERS) && at != cycle);
    error_format(warning, 0, "%s for a lock since before the attach, which is not counted%s: %s",
                 waiters->count == 1 ? "a thread has waited" : "threads have waited",
                 cycle ? ". This is a DEADLOCK" : "", list);
    if (shown < waiters->count)
        snprintf(warning->message + strlen(warning->message),
                 sizeof warning->message - strlen(warning->message), "; and %zu more",
                 waiters->count - shown);
    return true;
}
