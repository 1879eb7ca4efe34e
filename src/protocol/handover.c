#include "protocol/handover.h"

#include "common/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void handover_signal(_Atomic uint32_t *count)
{
    atomic_fetch_add(count, 1);
    syscall(SYS_futex, count, FUTEX_WAKE, INT_MAX);
}

void handover_await(_Atomic uint32_t *count, uint32_t seen, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    syscall(SYS_futex, count, FUTEX_WAIT, seen, &timeout);
}
