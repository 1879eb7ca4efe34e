#include "protocol/requests.h"

#include "common/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

uint32_t requests_ask(struct shared_requests *requests)
{
    uint32_t asked = atomic_fetch_add(&requests->asked, 1) + 1;
    syscall(SYS_futex, &requests->asked, FUTEX_WAKE, 1);
    return asked;
}

void requests_await(struct shared_requests *requests, uint32_t asked, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    syscall(SYS_futex, &requests->asked, FUTEX_WAIT, asked, &timeout);
}
