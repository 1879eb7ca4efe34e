#include "daemon/lanes.h"

#include "common/clock.h"
#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { FRAMES_BEFORE_CUT = 8 };

static size_t memory_size(size_t lane_count)
{
    return SHARED_CONTROL_SIZE + lane_count * SHARED_LANE_SIZE;
}

static void *map_control(int memfd)
{
    void *memory = mmap(NULL, SHARED_CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* One cut can take longer than an agent's patience, which counts from the last sign of life. */
static void beat_and_pass_on(void *context, const struct event *events, size_t count)
{
    struct lanes *lanes = context;
    atomic_store_explicit(&lanes->control->heartbeat, ++lanes->beats, memory_order_relaxed);
    lanes->sink.take(lanes->sink.context, events, count);
}

bool lanes_init(struct lanes *lanes, int socket, int memfd, struct event_sink sink)
{
    lanes->socket = socket;
    /* A file that could shrink would end the daemon with SIGBUS. */
    int seals = fcntl(memfd, F_GET_SEALS);
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &file) < 0 ||
        file.st_size < SHARED_CONTROL_SIZE)
        return false;
    lanes->max_lanes = ((size_t)file.st_size - SHARED_CONTROL_SIZE) / SHARED_LANE_SIZE;
    lanes->max_lanes = MIN(lanes->max_lanes, SHARED_MAX_LANES);
    /* Twice, so that the control page stays where it is while the other mapping grows. */
    if (!(lanes->control = map_control(memfd)) || !(lanes->memory = map_control(memfd)))
        return false;
    lanes->start_ns = lanes->control->start_ns;
    /* A process in a time namespace has another clock. */
    if (clock_now_ns() - lanes->start_ns > 60 * NS_PER_S)
        lanes->start_ns = clock_now_ns();
    lanes->uses_counter = atomic_load(&lanes->control->mode) & MODE_COUNTER;
    lanes->sink = sink;
    return (lanes->merger = merger_create(lanes->control->start_tick,
                                          (struct event_sink){beat_and_pass_on, lanes}));
}

void lanes_deinit(struct lanes *lanes)
{
    io_close(&lanes->socket);
    merger_destroy(lanes->merger);
    if (lanes->control)
        munmap(lanes->control, SHARED_CONTROL_SIZE);
    if (lanes->memory)
        munmap(lanes->memory, memory_size(lanes->mapped_lanes));
}

/* The size of the message, or 0 if none is waiting. */
static size_t receive(struct lanes *lanes)
{
    struct io_extras extras = {0};
    ssize_t size = lanes->socket < 0
                       ? -EAGAIN
                       : io_receive(lanes->socket, lanes->buffer, sizeof lanes->buffer, &extras);
    if (size <= 0) {
        if (size != -EAGAIN)
            io_close(&lanes->socket);
        return 0;
    }
    struct frame frame;
    const uint8_t *payload = lanes->buffer + FRAME_HEADER_SIZE;
    if (frame_get_header(lanes->buffer, (size_t)size, &frame) != FRAME_OK ||
        frame.size != (size_t)size - FRAME_HEADER_SIZE ||
        !frame_payload_is_intact(&frame, payload)) {
        lanes->damaged = true;
    } else if (frame.kind == FRAME_LANE) {
        lanes->damaged |=
            !merger_add(lanes->merger, frame.stream, frame.position, payload, frame.size);
        lanes->block_count++;
    } else {
        lanes->take_other(lanes->context, &frame,
                          extras.fd_count ? extras.fds[--extras.fd_count] : -1);
    }
    io_extras_close(&extras);
    return (size_t)size;
}

/* Not until the socket is empty: a program that sends faster than we read would fill our memory. */
static void receive_queued(struct lanes *lanes)
{
    int queued = 0;
    ioctl(lanes->socket, FIONREAD, &queued);
    for (size_t taken = 0, size = 1; size && taken < (size_t)queued; taken += size)
        size = receive(lanes);
}

/* The lane's blocks before `start` are on the socket, unless they were taken from here. */
static bool receive_up_to(struct lanes *lanes, uint32_t number, uint64_t start)
{
    while (merger_position(lanes->merger, number) < start && !lanes->damaged && receive(lanes))
        continue;
    return merger_position(lanes->merger, number) >= start;
}

/* Returns whether there was anything new. */
static bool read_tail(struct lanes *lanes, uint32_t number)
{
    struct shared_lane *lane = (struct shared_lane *)(lanes->memory + memory_size(number));
    uint64_t start = atomic_load(&lane->start);
    /* Pairs with the store in lane_commit. */
    uint64_t end = atomic_load(&lane->end);
    if (end <= merger_position(lanes->merger, number))
        return false;
    lanes->damaged |= !receive_up_to(lanes, number, start);

    uint64_t have = merger_position(lanes->merger, number);
    bool has_tail = have >= start && have < end && end - start <= SHARED_LANE_CAPACITY;
    if (has_tail)
        memcpy(lanes->buffer, lane->data + (have - start), end - have);
    atomic_thread_fence(memory_order_acquire);
    uint64_t later_start = atomic_load(&lane->start);
    if (later_start != start)
        lanes->damaged |= !receive_up_to(lanes, number, later_start);
    else if (has_tail)
        lanes->damaged |= !merger_add(lanes->merger, number, have, lanes->buffer, end - have);
    atomic_store(&lane->taken, merger_position(lanes->merger, number));
    return true;
}

static void map_new_lanes(struct lanes *lanes)
{
    size_t count = atomic_load(&lanes->control->lane_count);
    count = MIN(count, lanes->max_lanes);
    if (count <= lanes->mapped_lanes)
        return;
    char *memory =
        mremap(lanes->memory, memory_size(lanes->mapped_lanes), memory_size(count), MREMAP_MAYMOVE);
    lanes->damaged |= memory == MAP_FAILED;
    if (memory != MAP_FAILED) {
        lanes->memory = memory;
        lanes->mapped_lanes = count;
    }
}

void lanes_cut(struct lanes *lanes)
{
    for (size_t i = 0; i < FRAMES_BEFORE_CUT && receive(lanes); i++)
        continue;
    uint64_t tick = shared_tick(lanes->control, lanes->uses_counter ? MODE_COUNTER : 0);
    uint64_t time_ns = clock_now_ns() - lanes->start_ns;
    /* From here on, no thread reuses a tick from before the cut. */
    atomic_exchange(&lanes->control->solo, 0);
    atomic_store(&lanes->control->heartbeat, ++lanes->beats);

    map_new_lanes(lanes);
    for (uint32_t number = 1; number < lanes->mapped_lanes; number++)
        read_tail(lanes, number);
    /* Last, so that it defines whatever the others use. A module's file is sent before it. */
    if (lanes->mapped_lanes && read_tail(lanes, SHARED_DEFINITIONS_LANE))
        receive_queued(lanes);
    lanes->damaged |= !merger_cut(lanes->merger, tick, time_ns);
}
