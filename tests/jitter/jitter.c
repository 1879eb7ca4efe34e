/*
 * Linked into the daemon and the client by `make test-jitter`. Each process draws a few of its
 * functions and naps as it enters or leaves them, which widens a rare race until a test shows it.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

enum { ONE_PLACE_IN = 8, NAPS_BEFORE_THINNING = 4, COUNTERS = 1024 };
enum { SHORT_NAP_NS = 25000000, LONG_NAP_NS = 700000000, ONE_LONG_NAP_IN = 32 };

static uint64_t seed;
static _Atomic uint32_t visits[COUNTERS];

__attribute__((constructor)) static void draw_seed(void)
{
    (void)!getrandom(&seed, sizeof seed, 0);
}

static uint64_t draw(uint64_t value)
{
    value = (value ^ seed) * UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 24;
}

static void visit(uintptr_t place)
{
    uint64_t lot = draw(place);
    if (lot % ONE_PLACE_IN)
        return;
    uint32_t count = ++visits[lot / ONE_PLACE_IN % COUNTERS];
    uint64_t turn = draw(lot + count);
    /* Ever more seldom, so that a hot function still gets its work done. */
    if (turn % count >= NAPS_BEFORE_THINNING)
        return;
    int saved = errno;
    uint64_t limit_ns = draw(turn + 1) % ONE_LONG_NAP_IN ? SHORT_NAP_NS : LONG_NAP_NS;
    nanosleep(&(struct timespec){.tv_nsec = (long)(draw(turn) % limit_ns)}, NULL);
    errno = saved;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names. */
void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)caller;
    visit((uintptr_t)function);
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)caller;
    visit((uintptr_t)function + 1);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
