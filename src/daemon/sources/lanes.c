#include "daemon/sources/lanes.h"

#include "common/clock.h"
#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { FRAMES_BEFORE_CUT = 8, BUFFER_SIZE = FRAME_HEADER_SIZE + SHARED_LANE_SIZE };

static void *map_control(int memfd)
{
    void *memory = mmap(NULL, SHARED_CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* One cut can take longer than an agent's patience, which counts from the last sign of life. */
static void beat_and_pass_on(void *context, struct packed_batch *batch)
{
    struct lanes *lanes = context;
    atomic_store_explicit(&lanes->control->heartbeat, ++lanes->beats, memory_order_relaxed);
    lanes->sink.take(lanes->sink.context, batch);
}

bool lanes_init(struct lanes *lanes, int socket, int memfd, struct workers *workers,
                struct packed_sink sink)
{
    lanes->socket = socket;
    /* A file that could shrink would end the daemon with SIGBUS. */
    int seals = fcntl(memfd, F_GET_SEALS);
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &file) < 0 ||
        file.st_size < SHARED_CONTROL_SIZE)
        return false;
    lanes->file_size = (size_t)file.st_size;
    lanes->mapped_size = SHARED_CONTROL_SIZE;
    /* Twice, so that the control page stays where it is while the other mapping grows. */
    if (!(lanes->control = map_control(memfd)) || !(lanes->memory = map_control(memfd)))
        return false;
    lanes->start_ns = lanes->control->start_ns;
    /* A process in a time namespace has another clock. */
    if (clock_now_ns() - lanes->start_ns > 60 * NS_PER_S)
        lanes->start_ns = clock_now_ns();
    lanes->uses_counter = atomic_load(&lanes->control->mode) & MODE_COUNTER;
    lanes->sink = sink;
    return (lanes->merger = merger_create(lanes->control->start_tick, workers,
                                          (struct packed_sink){beat_and_pass_on, lanes}));
}

void lanes_hang_up(struct lanes *lanes)
{
    if (lanes->socket >= 0)
        shutdown(lanes->socket, SHUT_RDWR);
    lanes->socket = -1;
}

void lanes_deinit(struct lanes *lanes)
{
    merger_destroy(lanes->merger);
    if (lanes->control)
        munmap(lanes->control, SHARED_CONTROL_SIZE);
    if (lanes->memory)
        munmap(lanes->memory, lanes->mapped_size);
}

static void add_bytes(struct lanes *lanes, uint32_t number, uint64_t position, const uint8_t *bytes,
                      size_t size)
{
    errno = 0;
    if (merger_add(lanes->merger, number, position, bytes, size))
        return;
    lanes->damaged = true;
    lanes->lacked_memory |= errno == ENOMEM;
}

/* The size of the message, or 0 if none is waiting. */
static size_t receive(struct lanes *lanes)
{
    struct io_extras extras = {0};
    ssize_t size = lanes->socket < 0
                       ? -EAGAIN
                       : io_receive(lanes->socket, lanes->buffer, BUFFER_SIZE, &extras);
    if (size <= 0) {
        if (size != -EAGAIN)
            lanes_hang_up(lanes);
        return 0;
    }
    struct frame frame;
    const uint8_t *payload = lanes->buffer + FRAME_HEADER_SIZE;
    if (frame_get_header(lanes->buffer, (size_t)size, &frame) != FRAME_OK ||
        frame.size != (size_t)size - FRAME_HEADER_SIZE ||
        !frame_payload_is_intact(&frame, payload)) {
        lanes->damaged = true;
    } else if (frame.kind == FRAME_LANE) {
        add_bytes(lanes, frame.stream, frame.position, payload, frame.size);
        lanes->block_count++;
    } else {
        lanes->take_other(lanes->context, &frame,
                          extras.fd_count ? extras.fds[--extras.fd_count] : -1);
    }
    io_extras_close(&extras);
    return (size_t)size;
}

size_t lanes_backlog(const struct lanes *lanes)
{
    int queued = 0;
    ioctl(lanes->socket, FIONREAD, &queued);
    return (size_t)queued;
}

/* Not until the socket is empty: a program that sends faster than we read would fill our memory. */
static void receive_queued(struct lanes *lanes)
{
    size_t queued = lanes_backlog(lanes);
    for (size_t taken = 0, size = 1; size && taken < queued; taken += size)
        size = receive(lanes);
}

/* The lane's blocks before `start` are on the socket, unless they were taken from here. */
static bool receive_up_to(struct lanes *lanes, uint32_t number, uint64_t start)
{
    while (merger_position(lanes->merger, number) < start && !lanes->damaged && receive(lanes))
        continue;
    return merger_position(lanes->merger, number) >= start;
}

/* Maps the memory up to there, which may move all of it. */
static bool reach(struct lanes *lanes, size_t end)
{
    if (end <= lanes->mapped_size)
        return true;
    size_t size = MIN(end + end / 4, lanes->file_size);
    /* The place is mapped first, because ThreadSanitizer does not follow mremap. */
    char *memory =
        end <= size ? mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (memory == MAP_FAILED || mremap(lanes->memory, lanes->mapped_size, size,
                                       MREMAP_MAYMOVE | MREMAP_FIXED, memory) == MAP_FAILED) {
        lanes->damaged = true;
        lanes->lacked_memory |= end <= size;
        return false;
    }
    lanes->memory = memory;
    lanes->mapped_size = size;
    return true;
}

/* NULL if no lane can be there. */
static struct shared_lane *lane_at(struct lanes *lanes, size_t offset)
{
    bool is_valid = offset >= SHARED_CONTROL_SIZE && offset % alignof(struct shared_lane) == 0 &&
                    reach(lanes, offset + sizeof(struct shared_lane));
    lanes->damaged |= !is_valid;
    return is_valid ? (struct shared_lane *)(lanes->memory + offset) : NULL;
}

/* Returns whether there was anything new. */
static bool read_tail(struct lanes *lanes, uint32_t number, size_t offset)
{
    struct shared_lane *lane = lane_at(lanes, offset);
    if (!lane)
        return false;
    uint64_t start = atomic_load(&lane->start);
    /* Pairs with the store in lane_commit. */
    uint64_t end = atomic_load(&lane->end);
    if (end <= merger_position(lanes->merger, number))
        return false;
    lanes->damaged |= !receive_up_to(lanes, number, start);

    uint64_t have = merger_position(lanes->merger, number);
    size_t buffer_offset = atomic_load(&lane->buffer_offset);
    bool has_tail = have >= start && have < end && end - start <= SHARED_LANE_CAPACITY &&
                    reach(lanes, buffer_offset + (end - start));
    lane = lane_at(lanes, offset);
    if (has_tail)
        memcpy(lanes->buffer, lanes->memory + buffer_offset + (have - start), end - have);
    atomic_thread_fence(memory_order_acquire);
    uint64_t later_start = atomic_load(&lane->start);
    if (later_start != start)
        lanes->damaged |= !receive_up_to(lanes, number, later_start);
    else if (has_tail)
        add_bytes(lanes, number, have, lanes->buffer, end - have);
    atomic_store(&lane->taken, merger_position(lanes->merger, number));
    return true;
}

void lanes_cut(struct lanes *lanes)
{
    uint8_t buffer[BUFFER_SIZE];
    lanes->buffer = buffer;
    for (size_t i = 0; i < FRAMES_BEFORE_CUT && receive(lanes); i++)
        continue;
    uint64_t tick = shared_tick(lanes->control, lanes->uses_counter ? MODE_COUNTER : 0);
    lanes->cut_ns = clock_now_ns();
    /* From here on, no thread reuses a tick from before the cut. */
    atomic_exchange(&lanes->control->solo, 0);
    atomic_store(&lanes->control->heartbeat, ++lanes->beats);

    uint32_t offers = atomic_load(&lanes->control->handover.offers);
    uint32_t count = atomic_load(&lanes->control->lane_count);
    size_t offset = SHARED_CONTROL_SIZE;
    for (uint32_t number = 1; number < MIN(count, SHARED_MAX_LANES) && lane_at(lanes, offset);
         number++) {
        offset = atomic_load(&lane_at(lanes, offset)->next_offset);
        read_tail(lanes, number, offset);
    }
    /* Last, so that it defines whatever the others use. A module's file is sent before it. */
    if (count && read_tail(lanes, SHARED_DEFINITIONS_LANE, SHARED_CONTROL_SIZE))
        receive_queued(lanes);
    lanes->buffer = NULL;
    /* Before the merge, so that the program fills its lanes again meanwhile. */
    if (offers != lanes->offers) {
        lanes->offers = offers;
        lanes->offered_ns = lanes->cut_ns;
        handover_signal(&lanes->control->handover.takes);
    }
    lanes->damaged |= !merger_cut(lanes->merger, tick, lanes->cut_ns - lanes->start_ns);
}
