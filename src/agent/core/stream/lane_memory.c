#include "agent/core/stream/lane_memory.h"

#include "agent/core/agent.h"
#include "agent/core/budget.h"
#include "common/array.h"
#include "common/io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* For the definitions and the first thread. */
enum { FIRST_WINDOW_SIZE = SHARED_FIRST_SIZE - SHARED_CONTROL_SIZE, WINDOW_GROWTH = 4 };

#define MAX_FILE_SIZE ((size_t)SHARED_MAX_LANES * (SHARED_SMALL_LANE_SIZE + SHARED_LANE_SIZE))

/* A mapped part of the file. */
struct window {
    char *start;
    size_t offset, size;
};

static PER_IMAGE struct shared_control *control;
/* A hook may read a closed session's mode at any time, so its page stays, and serves the next. */
static void *retired_control;

static PER_IMAGE size_t file_size, used_size;
/* Its last page is never used. Growing that maps the next window with no need for the descriptor.
 */
static PER_IMAGE struct window window;
static PER_IMAGE struct array earlier_windows;
static PER_IMAGE struct shared_lane *last_lane;

int lane_memory_create(struct shared_control **out)
{
    /* Growing a file past the limit would kill the program with SIGXFSZ. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    size_t mapped = SHARED_CONTROL_SIZE + FIRST_WINDOW_SIZE;
    if (limit.rlim_cur < mapped) {
        errno = EFBIG;
        return -1;
    }
    file_size = MIN(limit.rlim_cur, MAX_FILE_SIZE) & -(size_t)PAGE_BYTES;

    int fd = memfd_create("tapline", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    char *memory = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)file_size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        io_close(&fd);
        return -1;
    }
    control = (struct shared_control *)memory;
    used_size = SHARED_CONTROL_SIZE;
    last_lane = NULL;
    window = (struct window){memory + used_size, used_size, FIRST_WINDOW_SIZE};
    /* The control page is inherited: a child reads the mode before it knows that it is one. */
    madvise(window.start, window.size, MADV_DONTFORK);
    if (retired_control && mremap(control, SHARED_CONTROL_SIZE, SHARED_CONTROL_SIZE,
                                  MREMAP_MAYMOVE | MREMAP_FIXED, retired_control) != MAP_FAILED)
        control = retired_control;
    retired_control = NULL;
    *out = control;
    return fd;
}

void lane_memory_destroy(void)
{
    if (!control)
        return;
    ARRAY_EACH (&earlier_windows, struct window, earlier)
        munmap(earlier->start, earlier->size);
    munmap(window.start, window.size);
    retired_control = mmap(control, SHARED_CONTROL_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == control
                          ? control
                          : NULL;
}

/* Turns the unused pages of the window into a new one that is `added` bytes larger. */
static bool move_window(size_t added)
{
    if (added > file_size - window.offset - window.size || !budget_take(added))
        return false;
    struct window used = window;
    used.size = (used_size - window.offset + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
    size_t rest = window.size - used.size;
    char *start = mremap(window.start + used.size, rest, rest + added, MREMAP_MAYMOVE);
    if (start == MAP_FAILED) {
        budget_give_back(added);
        return false;
    }
    used_size = used.offset + used.size;
    window = (struct window){start, used_size, rest + added};
    array_append(&earlier_windows, sizeof used, &used, 1);
    return true;
}

static void *carve(size_t size, uint32_t *offset)
{
    size_t ample = used_size / WINDOW_GROWTH & -(size_t)PAGE_BYTES;
    if (used_size + size > window.offset + window.size - PAGE_BYTES &&
        !(ample > SHARED_LANE_SIZE && move_window(ample)) && !move_window(SHARED_LANE_SIZE))
        return NULL;
    *offset = (uint32_t)used_size;
    used_size += size;
    return window.start + (*offset - window.offset);
}

struct shared_lane *lane_memory_add_lane(size_t size, uint32_t *number)
{
    *number = atomic_load(&control->lane_count);
    uint32_t offset;
    struct shared_lane *lane = *number < SHARED_MAX_LANES ? carve(size, &offset) : NULL;
    if (!lane)
        return NULL;
    atomic_store(&lane->buffer_offset, offset + (uint32_t)sizeof *lane);
    if (last_lane)
        atomic_store(&last_lane->next_offset, offset);
    last_lane = lane;
    atomic_store(&control->lane_count, *number + 1);
    return lane;
}

uint8_t *lane_memory_add_buffer(uint32_t *offset)
{
    return carve(SHARED_LANE_CAPACITY, offset);
}
