#include "clients/attach/loader_locks.h"

#include "common/clock.h"
#include "common/glibc/loader.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_WORDS = 2048 };

/* By word of the loader's state: the owner of a lock that starts there, or 0. */
struct owners {
    pid_t tid[MAX_WORDS];
    size_t count;
};

/* The layout of that state changes between versions, but only a held lock looks like this. */
static void read_owners(const struct host *host, struct owners *owners)
{
    uint64_t words[MAX_WORDS];
    size_t size =
        host->loader_state.st_size < sizeof words ? host->loader_state.st_size : sizeof words;
    *owners = (struct owners){0};
    if (!remote_read(host->alive, host->loader_state.st_value, words, size))
        return;
    pthread_mutex_t lock;
    for (size_t i = 0; i * sizeof *words + sizeof lock <= size; i++) {
        memcpy(&lock, &words[i], sizeof lock);
        owners->tid[i] = glibc_loader_lock_owner(&lock, host->own_pid);
        owners->count += owners->tid[i] != 0;
    }
}

bool loader_locks_are_held(const struct host *host)
{
    struct owners owners;
    read_owners(host, &owners);
    return owners.count;
}

bool loader_locks_held_by(const struct host *host, pid_t tid)
{
    struct owners owners;
    read_owners(host, &owners);
    if (!owners.count)
        return false;
    pid_t inner = (pid_t)status_read_number(tid, "NSpid");
    for (size_t i = 0; i < MAX_WORDS; i++) {
        if (owners.tid[i] == (inner ? inner : tid))
            return true;
    }
    return false;
}

bool loader_locks_only_awaited_by(const struct host *host, const struct tracee *tracee)
{
    return tracee_is_blocked(tracee) && tracee->registers.orig_rax == SYS_futex &&
           tracee->registers.rdi - host->loader_state.st_value < host->loader_state.st_size &&
           !loader_locks_held_by(host, tracee->tid);
}

int loader_locks_await_turnover(const struct host *host, uint64_t deadline_ns, struct error *error)
{
    struct owners first;
    read_owners(host, &first);
    while (first.count) {
        usleep(50);
        struct owners now;
        read_owners(host, &now);
        pid_t holder = 0;
        for (size_t i = 0; i < MAX_WORDS; i++) {
            if (first.tid[i] && first.tid[i] != now.tid[i]) {
                first.tid[i] = 0;
                first.count--;
            }
            holder = first.tid[i] ? first.tid[i] : holder;
        }
        if (holder && clock_now_ns() >= deadline_ns)
            return error_set(error, -EBUSY,
                             "its thread %d keeps the dynamic loader locked; try again when it has "
                             "finished loading",
                             holder);
    }
    return 0;
}
