#include "daemon/inspect/scan/image.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/pidfd.h"
#include "common/procfs/status.h"
#include "common/ptrace/denial.h"
#include "daemon/inspect/scan/headroom.h"

#define PATIENCE_NS (5 * NS_PER_S)

/* Below this much memory, a scan takes hardly longer than making an image would. */
enum { IMAGE_FROM_KIB = 4096 };

void image_plan(struct image *image, const struct freeze *freeze, pid_t thread)
{
    struct status status;
    status_read(thread, &status);
    uint64_t kib = status_number(&status, "RssAnon", 10) + status_number(&status, "VmSwap", 10);
    /* The image is collected after the hold, when such a program has shut us out again. */
    bool is_lent = atomic_load(&freeze->shared->has_own_tracer) && denial_needs_consent();
    image->is_wanted = !(freeze->hold && freeze->hold->at_exit) && !is_lent &&
                       kib >= IMAGE_FROM_KIB && headroom_bytes(thread) > kib * 1024 &&
                       freeze->shared->own_address;
}

bool image_make(struct image *image, struct freeze *freeze)
{
    image->pid = freeze_await_image(freeze);
    return image->pid;
}

bool image_await(const struct image *image, const struct freeze *freeze)
{
    int pidfd = pidfd_for(image->pid, 0);
    bool is_alive = pidfd >= 0;
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    while (is_alive && !atomic_load(&freeze->shared->image_ready))
        is_alive = !io_readable(pidfd, 1) && clock_now_ns() < deadline_ns;
    io_close(&pidfd);
    return is_alive;
}
